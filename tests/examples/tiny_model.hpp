#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace gantry::testing {

/// A GPT-2 with seeded weights. Its sizes are multiples of nothing that the kernels use.
struct tiny_model {
  static constexpr unsigned layers = 2, heads = 3, width = 72, context = 300, vocabulary = 263;
  static constexpr unsigned end_of_text = vocabulary - 1;

  struct tensor {
    std::vector<unsigned> shape;
    std::vector<float> values;
  };

  tiny_model();

  /// Writes the four files.
  void save(const std::filesystem::path& folder) const;

  std::map<std::string, tensor> tensors;
};

}  // namespace gantry::testing
