#pragma once

// What the kernels and the host agree on.

namespace gpt2 {

using token = unsigned;

/// The threads of a block, in every kernel.
constexpr unsigned block_threads = 256;

/// A product is summed in slices of this many inputs, so that even one row fills a GPU. A second
/// kernel adds the slices in order: with atomics, the same request could give different text.
constexpr unsigned slice_inputs = 64;

/// The rows of a prompt that share one reading of the weights.
constexpr unsigned tile_rows = 8;

/// What becomes of a product.
enum class ending : unsigned { store, add_to_output, gelu };

}  // namespace gpt2
