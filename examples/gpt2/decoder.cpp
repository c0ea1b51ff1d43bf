#include "examples/gpt2/decoder.hpp"

#include <algorithm>

namespace gpt2 {
namespace {

/// A prompt is read this many tokens at a time, which bounds the working memory.
constexpr std::size_t batch_rows = 32;

constexpr std::size_t pieces(std::size_t count, std::size_t each) {
  return (count + each - 1) / each;
}

}  // namespace

decoder::decoder(const model& source, gantry::job job, std::span<const token> context,
                 unsigned capacity, const decoding& how)
    : model_{source}, job_{std::move(job)}, how_{how}, capacity_{capacity} {
  const std::size_t rows = std::clamp<std::size_t>(context.size(), 1, batch_rows);
  const std::size_t width = model_.sizes.width, inner = model_.sizes.inner_width;
  const std::size_t widest =
      std::max<std::size_t>(rows * std::max(3 * width, inner), model_.sizes.vocabulary);
  cache_ = job_.allocate<float>(model_.layers.size() * 2 * width * capacity);
  x_ = job_.allocate<float>(rows * width);
  narrow_ = job_.allocate<float>(rows * width);
  wide_ = job_.allocate<float>(widest);
  parts_ = job_.allocate<float>(
      std::max(pieces(width, slice_inputs) * widest, pieces(inner, slice_inputs) * rows * width));
  picked_ = job_.allocate<token>(1);

  while (position_ < context.size()) {
    const auto batch = context.subspan(position_, std::min(rows, context.size() - position_));
    read(batch);
    position_ += static_cast<unsigned>(batch.size());
  }
}

gantry::future<std::vector<token>> decoder::step(token last) {
  if (position_ >= capacity_) throw std::length_error{"the key-value cache is full"};
  // The token and the position are plain arguments, and Gantry patches the nodes that take them.
  const auto body = [&] {
    read({&last, 1});
    normalise(model_.final_norm, 1);
    multiply(narrow_, model_.head, wide_, 1, ending::store);
    job_.launch(model_.kernels.pick, {.block = block_threads}, wide_, picked_,
                model_.sizes.vocabulary, how_.temperature, how_.seed, position_);
  };
  if (how_.as_graph) {
    job_.repeat(body);
  } else {
    body();
  }
  ++position_;
  return job_.download(picked_);
}

void decoder::read(std::span<const token> tokens) {
  const kernel_set& kernels = model_.kernels;
  const auto rows = static_cast<unsigned>(tokens.size());
  const std::size_t width = model_.sizes.width, cached = width * capacity_;
  const std::size_t columns = pieces(width, block_threads);
  for (unsigned row = 0; row < rows; ++row) {
    job_.launch(kernels.embed, {.grid = columns, .block = block_threads}, tokens[row],
                position_ + row, model_.head.weight, model_.places, x_.slice(row * width, width),
                width, model_.sizes.vocabulary);
  }
  for (std::size_t i = 0; i < model_.layers.size(); ++i) {
    const layer& weights = model_.layers[i];
    const floats keys = cache_.slice(2 * i * cached, cached);
    const floats values = cache_.slice((2 * i + 1) * cached, cached);
    normalise(weights.attention_norm, rows);
    multiply(narrow_, weights.qkv, wide_, rows, ending::store);
    job_.launch(kernels.remember, {.grid = {columns, rows}, .block = block_threads}, wide_, keys,
                values, position_, width, capacity_);
    job_.launch(kernels.attend,
                {.grid = {model_.sizes.heads, rows},
                 .block = block_threads,
                 .shared_bytes = capacity_ * sizeof(float)},
                wide_, keys, values, narrow_, position_, width, capacity_);
    multiply(narrow_, weights.attention_out, x_, rows, ending::add_to_output);
    normalise(weights.mlp_norm, rows);
    multiply(narrow_, weights.expand, wide_, rows, ending::gelu);
    multiply(wide_, weights.contract, x_, rows, ending::add_to_output);
  }
}

void decoder::normalise(const affine& by, unsigned rows) {
  job_.launch(model_.kernels.normalise, {.grid = rows, .block = block_threads}, x_, by.weight,
              by.bias, narrow_, model_.sizes.width, model_.sizes.epsilon);
}

void decoder::multiply(const floats& x, const affine& by, const floats& y, unsigned rows,
                       ending end) {
  const kernel_set& kernels = model_.kernels;
  const std::size_t outputs = by.bias.size(), inputs = by.weight.size() / outputs;
  const std::size_t columns = pieces(outputs, block_threads), slices = pieces(inputs, slice_inputs);
  job_.launch(rows == 1 ? kernels.multiply_row : kernels.multiply_tile,
              {.grid = {columns, slices, pieces(rows, tile_rows)}, .block = block_threads}, x,
              by.weight, parts_, rows, inputs, outputs);
  job_.launch(kernels.add_slices, {.grid = {columns, rows}, .block = block_threads}, parts_,
              by.bias, y, slices, outputs, end);
}

}  // namespace gpt2
