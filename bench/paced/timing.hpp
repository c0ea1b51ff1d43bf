#pragma once

#include <cuda.h>

#include <atomic>
#include <cstdint>

// The paced driver's model of time. Work is never run: it only has a moment at which it is done.
namespace gantry::paced {

using nanoseconds = std::int64_t;

/// On the device, for each node of a graph. Published with the costs of a launch.
inline constexpr nanoseconds node_duration = 800;
/// Of the caller's time. Both are assumed.
inline constexpr nanoseconds patch_cost = 1000;
inline constexpr nanoseconds build_cost_per_node = 5000;

/// The moment at which a stream's work so far, or the work behind an event, is done.
struct alignas(64) due_time {
  std::atomic<nanoseconds> at{0};

  [[nodiscard]] bool has_passed() const noexcept;
};

/// When false, only a kernel's own duration takes time.
inline std::atomic<bool> costs_charged{true};

/// Spends so much of the caller's time, if costs are charged.
void spend(nanoseconds time) noexcept;

void charge(due_time& stream, nanoseconds duration) noexcept;

/// Spends the caller's time for one launch, and adds work of that `duration` to the stream.
inline void enqueue(due_time& stream, nanoseconds duration) noexcept {
  if (duration != 0 || costs_charged.load(std::memory_order_relaxed)) charge(stream, duration);
}

/// Calls `function` on the driver's own thread when `stream`'s work so far is done.
void call_when_done(const due_time& stream, CUhostFn function, void* data);

}  // namespace gantry::paced
