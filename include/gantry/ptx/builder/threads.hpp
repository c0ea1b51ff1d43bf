#pragma once

#include <gantry/ptx/builder/math.hpp>
#include <gantry/ptx/builder/pointer.hpp>

// Where a thread is, and how threads work together.
namespace gantry::ptx {

/// One dimension of a grid or a block.
enum class axis : std::uint8_t {
  x,  ///< The width, along which a warp's threads lie.
  y,  ///< The height.
  z,  ///< The depth.
};

/// CUDA's `threadIdx`.
value<unsigned> thread_index(axis along = axis::x);
/// CUDA's `blockIdx`.
value<unsigned> block_index(axis along = axis::x);
/// CUDA's `blockDim`, in threads.
value<unsigned> block_size(axis along = axis::x);
/// CUDA's `gridDim`, in blocks.
value<unsigned> grid_size(axis along = axis::x);
/// The thread's place in its warp: 0 to 31.
value<unsigned> lane_index();
/// The launch's shape::shared_bytes.
value<unsigned> dynamic_shared_bytes();
/// The block's place in its cluster. It needs sm_90.
value<unsigned> cluster_rank();
/// The blocks in the cluster. It needs sm_90.
value<unsigned> cluster_size();
/// The multiprocessor's count of cycles.
value<std::uint64_t> clock();

/// The thread's place in the whole grid. A grid can have more threads than 32 bits count.
template <detail::integer T = unsigned>
value<T> global_index(axis along = axis::x) {
  const value<T> block = convert<T>(block_index(along));
  const value<T> size = convert<T>(block_size(along));
  return fma(block, size, convert<T>(thread_index(along)));
}

/// The threads of the whole grid along one axis.
template <detail::integer T = unsigned>
value<T> global_size(axis along = axis::x) {
  const value<T> blocks = convert<T>(grid_size(along));
  return blocks * convert<T>(block_size(along));
}

/// True in exactly one thread of the grid.
value<bool> is_first_thread();

/// Waits for all of the block's threads, and makes their writes visible.
void barrier();
/// As barrier, for the cluster. It needs sm_90.
void cluster_barrier();
/// As barrier, for the grid, in a cooperative launch. `word` must be zero before its first use, and
/// then serves any number of barriers and launches.
void grid_barrier(const pointer<unsigned>& word);

/// The mask of all 32 lanes. In a call across a warp, `lanes` has a bit for each lane that makes
/// it.
inline constexpr unsigned whole_warp = 0xffff'ffff;

/// As barrier, for those lanes of the warp.
void warp_barrier(value<unsigned> lanes = whole_warp);
/// Whether the condition holds in any of the lanes.
value<bool> vote_any(value<bool> condition, value<unsigned> lanes = whole_warp);
/// Whether it holds in all of the lanes.
value<bool> vote_all(value<bool> condition, value<unsigned> lanes = whole_warp);
/// A bit for each of the lanes in which the condition holds.
value<unsigned> ballot(value<bool> condition, value<unsigned> lanes = whole_warp);

namespace detail {
template <class T>
value<T> shuffled(std::string_view mode, value<T> own, value<unsigned> lane,
                  value<unsigned> lanes) {
  return access::make<value<T>>(shuffle(mode, term_of(own), term_of(lane), term_of(lanes)));
}
}  // namespace detail

/// The value of `own` that lane `lane` of the warp has. T has 32 or 64 bits.
template <class A, detail::number T = detail::element_t<A>>
  requires(sizeof(T) >= 4)
value<T> shuffle(A&& own, value<unsigned> lane, value<unsigned> lanes = whole_warp) {
  return detail::shuffled("idx", detail::read(std::forward<A>(own)), lane, lanes);
}

/// As shuffle, from the lane `delta` below. A thread that has none gets its own.
template <class A, detail::number T = detail::element_t<A>>
  requires(sizeof(T) >= 4)
value<T> shuffle_up(A&& own, value<unsigned> delta, value<unsigned> lanes = whole_warp) {
  return detail::shuffled("up", detail::read(std::forward<A>(own)), delta, lanes);
}

/// As shuffle, from the lane `delta` above. A thread that has none gets its own.
template <class A, detail::number T = detail::element_t<A>>
  requires(sizeof(T) >= 4)
value<T> shuffle_down(A&& own, value<unsigned> delta, value<unsigned> lanes = whole_warp) {
  return detail::shuffled("down", detail::read(std::forward<A>(own)), delta, lanes);
}

/// As shuffle, from the lane whose index is this one's xor `bits`.
template <class A, detail::number T = detail::element_t<A>>
  requires(sizeof(T) >= 4)
value<T> shuffle_xor(A&& own, value<unsigned> bits, value<unsigned> lanes = whole_warp) {
  return detail::shuffled("bfly", detail::read(std::forward<A>(own)), bits, lanes);
}

}  // namespace gantry::ptx
