#include <gantry/nest.cuh>

namespace {

/// A piece up to this size is sorted in shared memory.
constexpr unsigned small_piece = 1024;

/// A bitonic network in which every exchange goes the same way, so that any length will do.
__device__ __forceinline__ void sort_in_block(unsigned* keys, unsigned n) {
  for (unsigned run = 1; run < n; run *= 2) {
    for (unsigned apart = run; apart > 0; apart /= 2) {
      for (unsigned pair = threadIdx.x;; pair += blockDim.x) {
        const unsigned low = 2 * pair - (pair & (apart - 1));
        if (low >= n) break;
        const unsigned high = apart == run ? low ^ (2 * run - 1) : low + apart;
        if (high >= n) continue;
        const unsigned a = keys[low], b = keys[high];
        keys[low] = min(a, b);
        keys[high] = max(a, b);
      }
      __syncthreads();
    }
  }
}

__device__ unsigned median(unsigned a, unsigned b, unsigned c) {
  return max(min(a, b), min(max(a, b), c));
}

__device__ unsigned choose_pivot(const unsigned* keys, unsigned n) {
  const auto third = [&](unsigned first) {
    const unsigned step = n / 9;
    return median(keys[first * step], keys[(first + 1) * step], keys[(first + 2) * step]);
  };
  return median(third(0), third(3), third(6));
}

}  // namespace

/// One block sorts up to 2^30 keys. `spare` has room for as many.
extern "C" __global__ void quicksort(gantry::nest nest, unsigned* keys, unsigned* spare,
                                     unsigned n) {
  __shared__ unsigned piece[small_piece];
  if (n <= small_piece) {
    for (unsigned i = threadIdx.x; i < n; i += blockDim.x) piece[i] = keys[i];
    __syncthreads();
    sort_in_block(piece, n);
    for (unsigned i = threadIdx.x; i < n; i += blockDim.x) keys[i] = piece[i];
    return;
  }

  // Smaller keys go to the front and larger ones to the back. Equal ones are then in place.
  __shared__ unsigned counts[2];
  __shared__ bool delegated[2];
  if (threadIdx.x < 2) counts[threadIdx.x] = 0;
  const unsigned pivot = choose_pivot(keys, n);
  __syncthreads();
  for (unsigned i = threadIdx.x; i < n; i += blockDim.x) {
    const unsigned key = keys[i];
    if (key == pivot) continue;
    const unsigned place = atomicAdd(&counts[key > pivot], 1);
    spare[key < pivot ? place : n - 1 - place] = key;
  }
  __syncthreads();
  for (unsigned i = threadIdx.x; i < n; i += blockDim.x) {
    keys[i] = i < counts[0] || i >= n - counts[1] ? spare[i] : pivot;
  }
  __syncthreads();

  const auto start_of = [&](unsigned side) { return side == 0 ? 0 : n - counts[1]; };
  if (const unsigned side = threadIdx.x; side < 2) {
    delegated[side] =
        gantry::try_spawn(nest, quicksort, gantry::child_blocks(nest, counts[side] > 1),
                          keys + start_of(side), spare + start_of(side), counts[side]);
  }
  __syncthreads();
  // Past max_depth or max_pending, this block does the work itself.
  for (unsigned side = 0; side < 2; ++side) {
    if (!delegated[side]) sort_in_block(keys + start_of(side), counts[side]);
  }
}
