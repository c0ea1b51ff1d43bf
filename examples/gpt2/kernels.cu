// GPT-2 in 32-bit floats. A row is one token's values, and neighbouring threads read neighbouring
// addresses. The order of every sum is fixed, so a token's result depends only on the tokens before
// it.

#include <math_constants.h>

#include "kernel_types.hpp"

using namespace gpt2;

namespace {

__device__ unsigned column() {
  return blockIdx.x * block_threads + threadIdx.x;
}

/// Combines one value from each thread of the block, and gives all of them the result.
template <class T, class Combine>
__device__ T reduce(T value, Combine combine) {
  __shared__ T values[block_threads];
  values[threadIdx.x] = value;
  __syncthreads();
  for (unsigned half = block_threads / 2; half > 0; half /= 2) {
    if (threadIdx.x < half)
      values[threadIdx.x] = value = combine(value, values[threadIdx.x + half]);
    __syncthreads();
  }
  value = values[0];
  __syncthreads();
  return value;
}

__device__ float block_sum(float value) {
  return reduce(value, [](float a, float b) { return a + b; });
}

/// parts[row][slice][output], for `Rows` rows and one slice of weights[input][output].
template <unsigned Rows>
__device__ void multiply(const float* __restrict__ x, const float* __restrict__ weights,
                         float* __restrict__ parts, unsigned rows, unsigned inputs,
                         unsigned outputs) {
  const unsigned output = column(), first_row = blockIdx.z * Rows;
  if (output >= outputs) return;
  const unsigned first = blockIdx.y * slice_inputs, count = min(slice_inputs, inputs - first);
  const float* row[Rows];
  for (unsigned r = 0; r < Rows; ++r) row[r] = x + min(first_row + r, rows - 1) * inputs + first;
  weights += size_t{first} * outputs + output;

  float sums[Rows] = {};
#pragma unroll 16
  for (int i = 0; i < int(count); ++i, weights += outputs) {
    const float weight = *weights;
    for (unsigned r = 0; r < Rows; ++r) sums[r] = fmaf(row[r][i], weight, sums[r]);
  }
  for (unsigned r = 0; r < Rows; ++r) {
    if (first_row + r < rows)
      parts[(size_t{first_row + r} * gridDim.y + blockIdx.y) * outputs + output] = sums[r];
  }
}

/// A standard Gumbel variate, from SplitMix64's value number `counter`.
__device__ float gumbel(unsigned long long seed, unsigned long long counter) {
  unsigned long long bits = seed + counter * 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return -logf(-logf((float(unsigned(bits >> 41)) + 0.5f) * 0x1p-23f));
}

struct candidate {
  float score;
  token id;
};

}  // namespace

extern "C" {

/// `words` is [width][vocabulary], because it is also the weights of the last product.
__global__ void embed(token id, unsigned position, const float* words, const float* places,
                      float* x, unsigned width, unsigned vocabulary) {
  const unsigned i = column();
  if (i < width) x[i] = words[size_t{i} * vocabulary + id] + places[position * width + i];
}

/// A block for each row.
__global__ void normalise(const float* x, const float* gain, const float* bias, float* y,
                          unsigned width, float epsilon) {
  x += blockIdx.x * width;
  y += blockIdx.x * width;
  float sum = 0;
  for (unsigned i = threadIdx.x; i < width; i += block_threads) sum += x[i];
  const float mean = block_sum(sum) / float(width);
  float squares = 0;
  for (unsigned i = threadIdx.x; i < width; i += block_threads)
    squares += (x[i] - mean) * (x[i] - mean);
  const float scale = 1 / sqrtf(block_sum(squares) / float(width) + epsilon);
  for (unsigned i = threadIdx.x; i < width; i += block_threads)
    y[i] = (x[i] - mean) * scale * gain[i] + bias[i];
}

__global__ void multiply_row(const float* x, const float* weights, float* parts, unsigned rows,
                             unsigned inputs, unsigned outputs) {
  multiply<1>(x, weights, parts, rows, inputs, outputs);
}

__global__ void multiply_tile(const float* x, const float* weights, float* parts, unsigned rows,
                              unsigned inputs, unsigned outputs) {
  multiply<tile_rows>(x, weights, parts, rows, inputs, outputs);
}

/// grid.y is the row.
__global__ void add_slices(const float* parts, const float* bias, float* y, unsigned slices,
                           unsigned outputs, ending end) {
  const unsigned output = column();
  if (output >= outputs) return;
  parts += size_t{blockIdx.y} * slices * outputs + output;
  y += blockIdx.y * outputs + output;
  float sum = bias[output];
  for (unsigned slice = 0; slice < slices; ++slice, parts += outputs) sum += *parts;
  if (end == ending::gelu)
    sum *= 0.5f * (1 + tanhf(0.7978845608f * (sum + 0.044715f * sum * sum * sum)));
  *y = end == ending::add_to_output ? *y + sum : sum;
}

/// Adds rows of [query, key, value] to the cache: keys[width][capacity], values[capacity][width].
__global__ void remember(const float* qkv, float* keys, float* values, unsigned first_position,
                         unsigned width, unsigned capacity) {
  const unsigned i = column(), position = first_position + blockIdx.y;
  if (i >= width) return;
  qkv += blockIdx.y * 3 * width;
  keys[i * capacity + position] = qkv[width + i];
  values[position * width + i] = qkv[2 * width + i];
}

/// A block for each head and row, with a float of shared memory for each position.
__global__ void attend(const float* qkv, const float* keys, const float* values, float* y,
                       unsigned first_position, unsigned width, unsigned capacity) {
  extern __shared__ float weights[];
  const unsigned size = width / gridDim.x, head = blockIdx.x * size;
  const unsigned seen = first_position + blockIdx.y + 1;
  const float* query = qkv + blockIdx.y * 3 * width + head;

  float most = -CUDART_INF_F;
  for (unsigned at = threadIdx.x; at < seen; at += block_threads) {
    const float* key = keys + head * capacity + at;
    float score = 0;
    for (unsigned i = 0; i < size; ++i, key += capacity) score += query[i] * *key;
    weights[at] = score / sqrtf(float(size));
    most = fmaxf(most, weights[at]);
  }
  most = reduce(most, [](float a, float b) { return fmaxf(a, b); });
  float total = 0;
  for (unsigned at = threadIdx.x; at < seen; at += block_threads)
    total += weights[at] = expf(weights[at] - most);
  total = block_sum(total);

  for (unsigned i = threadIdx.x; i < size; i += block_threads) {
    const float* value = values + head + i;
    float sum = 0;
    for (unsigned at = 0; at < seen; ++at, value += width) sum += weights[at] * *value;
    y[blockIdx.y * width + head + i] = sum / total;
  }
}

/// One block takes the best score, and of equals the first. With Gumbel noise added, the best is an
/// exact sample of softmax(logits / temperature).
__global__ void pick(const float* logits, token* picked, unsigned vocabulary, float temperature,
                     unsigned long long seed, unsigned position) {
  candidate best{-CUDART_INF_F, 0};
  for (token id = threadIdx.x; id < vocabulary; id += block_threads) {
    float score = logits[id];
    if (temperature > 0)
      score += temperature * gumbel(seed, size_t{position} * vocabulary + id + 1);
    if (score > best.score) best = {score, id};
  }
  best = reduce(best, [](candidate a, candidate b) {
    return b.score > a.score || (b.score == a.score && b.id < a.id) ? b : a;
  });
  if (threadIdx.x == 0) *picked = best.id;
}
}
