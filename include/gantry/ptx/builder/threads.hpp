#pragma once

#include <gantry/ptx/builder/math.hpp>
#include <gantry/ptx/builder/pointer.hpp>

// Where a thread is, and how threads work together.
namespace gantry::ptx {

enum class axis : std::uint8_t { x, y, z };

value<unsigned> thread_index(axis along = axis::x);
value<unsigned> block_index(axis along = axis::x);
value<unsigned> block_size(axis along = axis::x);
value<unsigned> grid_size(axis along = axis::x);
value<unsigned> lane_index();
value<unsigned> dynamic_shared_bytes();
/// Of this block in its cluster, and the blocks in that. They need sm_90.
value<unsigned> cluster_rank();
value<unsigned> cluster_size();
value<std::uint64_t> clock();

/// The thread's place in the whole grid. A grid can have more threads than 32 bits count.
template <detail::integer T = unsigned>
value<T> global_index(axis along = axis::x) {
  const value<T> block = convert<T>(block_index(along));
  const value<T> size = convert<T>(block_size(along));
  return fma(block, size, convert<T>(thread_index(along)));
}

template <detail::integer T = unsigned>
value<T> global_size(axis along = axis::x) {
  const value<T> blocks = convert<T>(grid_size(along));
  return blocks * convert<T>(block_size(along));
}

/// True in exactly one thread of the grid.
value<bool> is_first_thread();

/// Waits for all of the block's threads, and makes their writes visible.
void barrier();
/// The same for the cluster.
void cluster_barrier();
/// The same for the grid, in a cooperative launch. `word` must be zero before its first use, and
/// then serves any number of barriers and launches.
void grid_barrier(const pointer<unsigned>& word);

inline constexpr unsigned whole_warp = 0xffff'ffff;

/// In this and all below, `lanes` are those that make the call.
void warp_barrier(value<unsigned> lanes = whole_warp);
value<bool> vote_any(value<bool> condition, value<unsigned> lanes = whole_warp);
value<bool> vote_all(value<bool> condition, value<unsigned> lanes = whole_warp);
value<unsigned> ballot(value<bool> condition, value<unsigned> lanes = whole_warp);

// Another lane's value: of `lane` itself, so many lanes below or above, or of this one xor `lane`.
// Past the end of the warp a thread gets its own.
#define GANTRY_SHUFFLE(name, mode)                                                          \
  template <class A, detail::number T = detail::element_t<A>>                               \
    requires(sizeof(T) >= 4)                                                                \
  value<T> name(A&& own, value<unsigned> lane, value<unsigned> lanes = whole_warp) {        \
    return detail::access::make<value<T>>(detail::shuffle(                                  \
        mode, term_of(detail::read(std::forward<A>(own))), term_of(lane), term_of(lanes))); \
  }
GANTRY_SHUFFLE(shuffle, "idx")
GANTRY_SHUFFLE(shuffle_up, "up")
GANTRY_SHUFFLE(shuffle_down, "down")
GANTRY_SHUFFLE(shuffle_xor, "bfly")
#undef GANTRY_SHUFFLE

}  // namespace gantry::ptx
