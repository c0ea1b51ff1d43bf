#pragma once

#include <gantry/executor.hpp>

#include "examples/gpt2/tokenizer.hpp"

namespace gpt2 {

using floats = gantry::buffer<float>;

/// A layer's weights and biases. A product's weights are [input][output].
struct affine {
  floats weight, bias;
};

struct layer {
  affine attention_norm, qkv, attention_out, mlp_norm, expand, contract;
};

/// Those of kernels.cu.
struct kernel_set {
  template <class... Params>
  using kernel = gantry::kernel<void(Params...)>;
  using in = const float*;
  using out = float*;

  gantry::program code;
  kernel<token, unsigned, in, in, out, unsigned, unsigned> embed{code, "embed"};
  kernel<in, in, in, out, unsigned, float> normalise{code, "normalise"};
  kernel<in, in, out, unsigned, unsigned, unsigned> multiply_row{code, "multiply_row"},
      multiply_tile{code, "multiply_tile"};
  kernel<in, in, out, unsigned, unsigned, ending> add_slices{code, "add_slices"};
  kernel<in, out, out, unsigned, unsigned, unsigned> remember{code, "remember"};
  kernel<in, in, in, out, unsigned, unsigned, unsigned> attend{code, "attend"};
  kernel<in, token*, unsigned, float, std::uint64_t, unsigned> pick{code, "pick"};
};

/// A model on the device. Any number of completions may share it.
struct model {
  /// Blocks until the weights are there. Throws bad_model or gantry::error.
  model(const gantry::device& device, gantry::executor& gpu, const std::filesystem::path& folder);

  std::string name;  ///< Its folder's.
  config sizes;
  tokenizer words;
  kernel_set kernels;
  floats places;
  std::vector<layer> layers;
  affine final_norm;
  affine head;  ///< Its weights are also the tokens' embeddings.
};

}  // namespace gpt2
