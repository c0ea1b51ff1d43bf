// Kernels whose blocks work together.

#include <cooperative_groups.h>

namespace cg = cooperative_groups;

namespace {

/// Each round, every thread takes the next block's word, plus one.
template <class Barrier>
__device__ void rotate(unsigned* words, unsigned rounds, Barrier barrier) {
  const unsigned own = blockIdx.x * blockDim.x + threadIdx.x;
  words[own] = own;
  for (unsigned round = 0; round < rounds; ++round) {
    barrier();
    const unsigned taken = words[(own + blockDim.x) % (gridDim.x * blockDim.x)];
    barrier();
    words[own] = taken + 1;
  }
}

__device__ unsigned arrivals;

}  // namespace

extern "C" {

__global__ void rotate_by_grid_sync(unsigned* words, unsigned rounds) {
  rotate(words, rounds, [] { cg::this_grid().sync(); });
}

__global__ void rotate_by_hand(unsigned* words, unsigned rounds) {
  unsigned goal = 0;
  rotate(words, rounds, [&] {
    __syncthreads();
    goal += gridDim.x;
    if (threadIdx.x == 0) {
      __threadfence();
      atomicAdd(&arrivals, 1);
      while (atomicAdd(&arrivals, 0) < goal) {
      }
      __threadfence();
    }
    __syncthreads();
  });
}

/// Adds to `totals[0]` by atomics, and to `totals[1]` under the lock in `totals[2]`.
__global__ void contend(unsigned* totals, unsigned rounds) {
  for (unsigned round = 0; round < rounds; ++round) atomicAdd(totals, 1);
  if (threadIdx.x != 0) return;
  while (atomicCAS(totals + 2, 0, 1) != 0) {
  }
  __threadfence();
  ++totals[1];
  __threadfence();
  atomicExch(totals + 2, 0);
}

/// Every block counts itself in, and spins until `wanted` have. Block `trapping` traps instead.
__global__ void meet(unsigned* count, unsigned wanted, unsigned trapping) {
  if (blockIdx.x == trapping) __trap();
  atomicAdd_system(count, 1);
  while (*static_cast<volatile unsigned*>(count) < wanted) {
  }
}

}  // extern "C"
