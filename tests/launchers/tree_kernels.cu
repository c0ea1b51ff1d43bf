#include <gantry/nest.cuh>

#include "tests/launchers/tree_types.hpp"

using gantry::nest;

extern "C" {

// The tree that nested_test.cpp also writes with the builder.

__global__ void gather(std::uint64_t* sums, unsigned id, unsigned fan) {
  for (unsigned k = 1; k <= fan; ++k) sums[id] = sums[id] * 31 + sums[id * fan + k];
}

__global__ void grow(nest here, std::int8_t sign, baggage bag, std::uint16_t mark, bool odd,
                     unsigned id, unsigned levels) {
  const unsigned fan = blockDim.x;
  if (threadIdx.x == 0) {
    bag.sums[id] = static_cast<std::uint64_t>(sign * 1000 + bag.tiny + mark + odd + bag.marks[2]) +
                   static_cast<std::uint64_t>(bag.weight) + gantry::depth(here);
  }
  if (gantry::depth(here) == levels) return;
  const unsigned child = id * fan + threadIdx.x + 1;
  baggage next = bag;
  next.weight *= 1.5;
  next.marks[2] = mark;
  gantry::spawn(here, grow, {1, fan}, static_cast<std::int8_t>(-sign), next,
                static_cast<std::uint16_t>(mark * 300 + child), child % 2 == 1, child, levels);
  __syncthreads();
  if (threadIdx.x == 0) gantry::join(here, gather, {}, bag.sums, id, fan);
}

/// times[0] is a clock, and times[id + 1] when that grid ran.
__global__ void stamp(nest here, unsigned* times, unsigned id, unsigned fan, unsigned levels) {
  times[id + 1] = atomicAdd(times, 1);
  for (unsigned k = 1; k <= fan && gantry::depth(here) < levels; ++k) {
    gantry::spawn(here, stamp, {}, times, id * fan + k, fan, levels);
  }
}

/// Each thread tries for a child of `fan` threads. Counts the grids, and the refusals.
__global__ void attempt(nest here, unsigned* counts, unsigned fan) {
  if (threadIdx.x == 0) atomicAdd(&counts[0], 1);
  if (!gantry::try_spawn(here, attempt, {1, fan}, counts, fan)) atomicAdd(&counts[1], 1);
}

__global__ void report_shape(unsigned* out) {
  if (threadIdx.x > 0 || blockIdx.x > 0) return;
  out[0] = gridDim.x;
  out[1] = blockDim.x;
  asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(out[2]));
}

/// A count of one stands for the default shape.
__global__ void shaped(nest here, unsigned* out, unsigned long long count) {
  gantry::spawn(here, report_shape,
                count == 1 ? gantry::default_child(here) : gantry::cover(here, count), out);
}

__global__ void tally(unsigned* counts) {
  atomicAdd(&counts[0], 1);
}

__global__ void publish(unsigned* counts) {
  counts[2] = counts[0];
}

/// Each thread delegates or tallies itself. The last block to finish joins, whatever is left.
__global__ void scatter(nest here, unsigned* counts) {
  if (!gantry::try_spawn(here, tally, {}, counts)) atomicAdd(&counts[0], 1);
  __syncthreads();
  if (threadIdx.x > 0) return;
  __threadfence();
  if (atomicAdd(&counts[1], 1) == gridDim.x - 1) gantry::join(here, publish, {}, counts);
}

__global__ void scatter_reserved(nest here, unsigned* counts) {
  if (threadIdx.x == 0 && !gantry::reserve_join(here)) __trap();
  __syncthreads();
  if (!gantry::try_spawn(here, tally, {}, counts)) atomicAdd(&counts[0], 1);
  __syncthreads();
  if (threadIdx.x == 0) gantry::join_reserved(here, publish, {}, counts);
}

__global__ void wide_grid(nest here, unsigned* out, unsigned long long blocks) {
  gantry::spawn(here, report_shape, {blocks, dim3{2}}, out);
}

/// As a rig's gate, but in a child.
__global__ void linger(volatile unsigned* started, volatile unsigned* opened) {
  *started = 1;
  while (*opened == 0) __nanosleep(1000);
}

__global__ void spawn_lingerer(nest here, unsigned* started, unsigned* opened) {
  gantry::spawn(here, linger, {}, started, opened);
}

__global__ void by_hand(unsigned* out) {
  report_shape<<<3, 5>>>(out);
}
}
