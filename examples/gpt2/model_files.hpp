#pragma once

// The files of a model as Hugging Face publishes them. Everything here throws bad_model.

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "examples/gpt2/kernel_types.hpp"
#include "examples/gpt2/mapped_file.hpp"

namespace gpt2 {

struct config {
  unsigned layers, heads, width, inner_width, context, vocabulary;
  token end_of_text;
  float epsilon;
};

config read_config(const std::filesystem::path& file);

/// Each token's spelling in vocab.json, by id.
std::vector<std::string> read_vocabulary(const std::filesystem::path& file, unsigned size);

/// A safetensors file whose tensors are known to tile it exactly.
class tensor_file {
 public:
  using dimensions = std::vector<std::uint64_t>;

  explicit tensor_file(const std::filesystem::path& file);

  /// The values of a tensor, which must have this shape and be finite 32-bit floats.
  std::vector<float> take(const std::string& name, const dimensions& shape);

  /// Refuses a file that has weights which were not taken: it is another model's.
  void expect_nothing_else() const;

 private:
  struct tensor {
    std::string type;
    dimensions shape;
    std::string_view bytes;
  };

  std::filesystem::path path_;
  mapped_file file_;
  std::map<std::string, tensor> tensors_;
};

}  // namespace gpt2
