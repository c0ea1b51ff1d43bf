#pragma once

// Launches from the device, in CUDA C++17 or later. Compile with -rdc=true. Every thread that
// reaches a call makes a launch of its own. A child that has a nest as its first parameter is given
// its own.

#include <cuda_runtime.h>

#include <cstring>
#include <type_traits>

#include <gantry/nest.hpp>

namespace gantry {

namespace detail {

/// Any integer. One that 32 bits do not hold is past every limit, and never wraps to a small one.
struct child_count {
  template <class T, class = std::enable_if_t<std::is_integral_v<T> || std::is_enum_v<T>>>
  __host__ __device__ constexpr child_count(T count)
      : value{static_cast<unsigned long long>(count) >> 32 ? 0xffff'ffff
                                                           : static_cast<unsigned>(count)} {}

  unsigned value;
};

}  // namespace detail

struct child_extent {
  __host__ __device__ constexpr child_extent(detail::child_count width = 1,
                                             detail::child_count height = 1,
                                             detail::child_count depth = 1)
      : x{width.value}, y{height.value}, z{depth.value} {}
  template <class T, class = std::enable_if_t<std::is_integral_v<T> || std::is_enum_v<T>>>
  __host__ __device__ constexpr child_extent(T width) : child_extent{width, 1} {}
  template <class T, class = decltype(T::z), class = void>
  __host__ __device__ constexpr child_extent(const T& size) : x{size.x}, y{size.y}, z{size.z} {}

  unsigned x, y, z;
};

/// A grid with no blocks launches nothing, and counts as a success.
struct child_shape {
  child_extent grid{};
  child_extent block{};
  detail::child_count shared_bytes = 0;
};

/// Of this grid. The parent's is 0.
__device__ inline unsigned depth(const nest& here) {
  return here.state.depth;
}

/// The launch's child_threads and child_shared_bytes, in so many blocks.
__device__ inline child_shape child_blocks(const nest& here, detail::child_count blocks) {
  return {blocks.value, here.state.child_threads, here.state.child_shared_bytes};
}

/// The same in the launch's child_blocks.
__device__ inline child_shape default_child(const nest& here) {
  return child_blocks(here, here.state.child_blocks);
}

/// The same with enough blocks for so many threads. A negative count is a shape past the limits.
__device__ inline child_shape cover(const nest& here, unsigned long long threads) {
  return child_blocks(here, threads == 0 ? 0 : (threads - 1) / here.state.child_threads + 1);
}

namespace detail {

// The PTX builder writes the same, in ptx/builder/spawn.cpp.

enum class spawning { must, may, join, reserved_join };

__device__ inline unsigned long long read_ledger(const unsigned long long* word) {
  return *static_cast<const volatile unsigned long long*>(word);
}

__device__ inline bool is_within_child_limits(const child_shape& geometry) {
  const child_extent& grid = geometry.grid;
  const child_extent& block = geometry.block;
  return grid.x <= child_limits::grid_x && max(grid.y, grid.z) <= child_limits::grid_y_z &&
         max(block.x, block.y) <= child_limits::threads && block.z <= child_limits::block_z &&
         block.x * block.y * block.z - 1 < child_limits::threads &&
         geometry.shared_bytes.value <= child_limits::shared_bytes;
}

/// The slot's number from 1, or zero past the budget.
__device__ inline unsigned take_new_slot(const nest_state& here) {
  const unsigned long long taken = atomicAdd(here.ledger + ledger::slots, 1ULL);
  return taken < here.max_pending ? static_cast<unsigned>(taken) + 1 : 0;
}

/// A strand's grids at one depth run one after another, each with its subtree, so each can use the
/// slots of those before it again.
__device__ inline bool take_tail_slot(const nest_state& here) {
  unsigned long long* level =
      here.ledger + ledger::levels + here.strand * here.max_depth + here.depth;
  const auto count_of = [](unsigned long long bits) {
    return static_cast<unsigned>(bits) & ledger::count_mask;
  };
  const auto owned_of = [](unsigned long long bits) {
    return static_cast<unsigned>(bits >> ledger::count_bits) & ledger::owned_mask;
  };
  const unsigned long long seen = read_ledger(level);
  const unsigned long long serial = here.serial & ledger::serial_mask;
  if (seen >> ledger::serial_shift != serial) {
    // If this fails, another thread of this grid has done it.
    const unsigned long long owned = max(count_of(seen), owned_of(seen));
    atomicCAS(level, seen, serial << ledger::serial_shift | owned << ledger::count_bits);
  }
  const unsigned long long before = atomicAdd(level, 1ULL);
  if (count_of(before) < owned_of(before) || take_new_slot(here) != 0) return true;
  atomicAdd(level, ~0ULL);
  return false;
}

/// They lie as the members of a C struct.
template <class... Params>
__host__ __device__ constexpr std::size_t end_of_parameters() {
  std::size_t end = 0;
  ((end = (end + alignof(Params) - 1) / alignof(Params) * alignof(Params) + sizeof(Params)), ...);
  return end;
}

template <class T>
__device__ void put_argument(char* buffer, std::size_t& end, const T& argument) {
  end = (end + alignof(T) - 1) / alignof(T) * alignof(T);
  memcpy(reinterpret_cast<T*>(buffer + end), &argument, sizeof(T));
  end += sizeof(T);
}

template <bool TakesNest, class... Params>
__device__ bool launch_child(spawning how, const nest_state& here, void* child,
                             const child_shape& geometry, const Params&... args) {
  static_assert((std::is_trivially_copyable_v<Params> && ...), "a kernel takes plain bytes");
  static_assert((TakesNest ? end_of_parameters<nest, Params...>()
                           : end_of_parameters<Params...>()) <= child_limits::parameter_bytes,
                "a child can have at most 4096 bytes of parameters");
  static_assert(!(std::is_same_v<Params, nest> || ...),
                "a nest can only be a kernel's first parameter");
  static_assert(((alignof(Params) <= 16) && ...), "a child's parameters are aligned to at most 16");
  const auto& [grid, block, shared_bytes] = geometry;
  if (grid.x == 0 || grid.y == 0 || grid.z == 0) return true;
  // A tree that has failed is left to die out.
  if (how != spawning::may && read_ledger(here.ledger + ledger::status) != 0) return false;

  nest inner{here};
  ++inner.state.depth;
  const auto fail = [&](ledger::cause why, bool is_a_limit, unsigned long long code = 0) {
    if (how != spawning::may || !is_a_limit) {
      atomicCAS(here.ledger + ledger::status, 0ULL, why | inner.state.depth << 8 | code << 32);
    }
    return false;
  };
  if (!is_within_child_limits(geometry)) return fail(ledger::bad_shape, false);
  if (inner.state.depth > here.max_depth) return fail(ledger::too_deep, true);
  const bool side_by_side = how < spawning::join && inner.state.depth < here.sync_depth;
  if (side_by_side) inner.state.strand = take_new_slot(here);
  if (side_by_side ? inner.state.strand == 0
                   : how != spawning::reserved_join && !take_tail_slot(here)) {
    return fail(ledger::too_many, true);
  }

  unsigned code = 0;
  if (auto* buffer = static_cast<char*>(cudaGetParameterBufferV2(
          child, {grid.x, grid.y, grid.z}, {block.x, block.y, block.z}, shared_bytes.value))) {
    [[maybe_unused]] std::size_t end = 0;
    if constexpr (TakesNest) {
      inner.state.serial =
          static_cast<unsigned>(atomicAdd(here.ledger + ledger::serials, 1ULL)) + 1;
      put_argument(buffer, end, inner);
    }
    (put_argument(buffer, end, args), ...);
    code =
        cudaLaunchDeviceV2(buffer, side_by_side ? cudaStreamFireAndForget : cudaStreamTailLaunch);
  } else {
    code = cudaGetLastError();
    if (code == 0) code = device_runtime::pool_is_full;
  }
  if (code == 0) return true;
  return fail(ledger::runtime_refused,
              code == device_runtime::pool_is_full || code == device_runtime::out_of_resources,
              code);
}

template <class... Params, class... Args>
__device__ bool dispatch_child(spawning how, const nest& here, void (*child)(Params...),
                               const child_shape& geometry, const Args&... args) {
  return launch_child<false, Params...>(how, here.state, reinterpret_cast<void*>(child), geometry,
                                        args...);
}

template <class... Params, class... Args>
__device__ bool dispatch_child(spawning how, const nest& here, void (*child)(nest, Params...),
                               const child_shape& geometry, const Args&... args) {
  return launch_child<true, Params...>(how, here.state, reinterpret_cast<void*>(child), geometry,
                                       args...);
}

}  // namespace detail

/// Launches `child`. Past a limit it does not, and the nested launch fails with nested_limit.
/// No argument may point to shared or local memory.
template <class Kernel, class... Args>
__device__ void spawn(const nest& here, Kernel* child, const child_shape& geometry,
                      const Args&... args) {
  detail::dispatch_child(detail::spawning::must, here, child, geometry, args...);
}

/// The same, but past max_depth or max_pending it only gives false.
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
  return here.state.depth < here.state.max_depth && detail::take_tail_slot(here.state);
}

template <class Kernel, class... Args>
__device__ void join_reserved(const nest& here, Kernel* child, const child_shape& geometry,
                              const Args&... args) {
  detail::dispatch_child(detail::spawning::reserved_join, here, child, geometry, args...);
}

}  // namespace gantry
