#pragma once

// Launches from the device, in CUDA C++17 or later. Compile with -rdc=true. Every thread that
// reaches a call makes a launch of its own. A child that has a nest as its first parameter is given
// its own.

#include <gantry/child_shape.cuh>
#include <gantry/detail/child_launch.cuh>
#include <gantry/nest.hpp>

namespace gantry {

/// How deep this grid is in its tree. The parent's depth is 0.
__device__ inline unsigned depth(const nest& here) {
  return detail::nest_access::state(here).depth;
}

/// So many blocks, each with the launch's nested_limits::child_threads and child_shared_bytes.
__device__ inline child_shape child_blocks(const nest& here, detail::child_count blocks) {
  const detail::nest_state& state = detail::nest_access::state(here);
  return {blocks.value, state.child_threads, state.child_shared_bytes};
}

/// The shape that the launch's nested_limits give.
__device__ inline child_shape default_child(const nest& here) {
  return child_blocks(here, detail::nest_access::state(here).child_blocks);
}

/// As child_blocks, with enough blocks for so many threads. A negative count is a shape past the
/// limits.
__device__ inline child_shape cover(const nest& here, unsigned long long threads) {
  const unsigned block = detail::nest_access::state(here).child_threads;
  return child_blocks(here, threads == 0 ? 0 : (threads - 1) / block + 1);
}

/// Launches `child`. Past a limit it does not, and the nested launch fails with nested_limit.
/// No argument may point to shared or local memory.
template <class Kernel, class... Args>
__device__ void spawn(const nest& here, Kernel* child, const child_shape& geometry,
                      const Args&... args) {
  detail::dispatch_child(detail::spawning::must, here, child, geometry, args...);
}

/// As spawn, but past max_depth or max_pending it only gives false.
template <class Kernel, class... Args>
[[nodiscard]] __device__ bool try_spawn(const nest& here, Kernel* child,
                                        const child_shape& geometry, const Args&... args) {
  return detail::dispatch_child(detail::spawning::may, here, child, geometry, args...);
}

/// As spawn, but `child` starts only once this grid, and all that it spawned before, has ended.
template <class Kernel, class... Args>
__device__ void join(const nest& here, Kernel* child, const child_shape& geometry,
                     const Args&... args) {
  detail::dispatch_child(detail::spawning::join, here, child, geometry, args...);
}

/// Sets a slot aside for one join_reserved of this grid, which no spawn can then take. Gives false
/// past max_depth or max_pending.
[[nodiscard]] __device__ inline bool reserve_join(const nest& here) {
  const detail::nest_state& state = detail::nest_access::state(here);
  return state.depth < state.max_depth && detail::take_tail_slot(state);
}

/// As join, in the slot that reserve_join set aside. Call it once for each reserve_join that gave
/// true.
template <class Kernel, class... Args>
__device__ void join_reserved(const nest& here, Kernel* child, const child_shape& geometry,
                              const Args&... args) {
  detail::dispatch_child(detail::spawning::reserved_join, here, child, geometry, args...);
}

}  // namespace gantry
