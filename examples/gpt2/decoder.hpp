#pragma once

#include <span>

#include "examples/gpt2/model.hpp"

namespace gpt2 {

struct decoding {
  float temperature = 0;  ///< Zero is greedy.
  std::uint64_t seed = 0;
  bool as_graph = true;  ///< Otherwise a step is plain launches.
};

/// One sequence on the device: its job, its key-value cache and its working memory.
/// No call waits for the device.
class decoder {
 public:
  /// Queues the reading of `context`. It and the later steps may come to `capacity` tokens.
  decoder(const model& source, gantry::job job, std::span<const token> context, unsigned capacity,
          const decoding& how);

  /// Reads one more token, and gives a vector of the one that follows it.
  gantry::future<std::vector<token>> step(token last);

 private:
  void read(std::span<const token> tokens);
  void normalise(const affine& by, unsigned rows);
  void multiply(const floats& x, const affine& by, const floats& y, unsigned rows, ending end);

  const model& model_;
  gantry::job job_;
  decoding how_;
  unsigned capacity_;
  unsigned position_ = 0;
  floats cache_, x_, narrow_, wide_, parts_;
  gantry::buffer<token> picked_;
};

}  // namespace gpt2
