#pragma once

#include <optional>
#include <vector>

#include "runtime/scheduler/ready_queue.hpp"

namespace gantry::detail {

/// Leave to issue up to `allowance` operations of a job on its lane.
struct permit {
  ticket* job;
  unsigned allowance;
  /// Only while a lane is free: jobs that merely wait must not keep all others off the device.
  bool may_wait_on_device;
};

/// Decides which job gets a stream, and whose operations are issued next. It has no threads, clock
/// or driver.
///
/// Invariants: a job with work in flight keeps its lane, and has at most a window of it. A job
/// changes lanes only with nothing in flight, so its operations need no event to stay in order.
class dispatcher {
 public:
  dispatcher(unsigned lanes, unsigned window);

  void set_runnable(ticket& job, bool runnable) noexcept;

  /// Whether next_turn may have a turn to give.
  [[nodiscard]] bool has_turns() const noexcept {
    return !turns_.empty() || (!free_.empty() && !waiting_.empty());
  }
  [[nodiscard]] bool any_leased() const noexcept { return free_.size() < lanes_; }

  std::optional<permit> next_turn() noexcept;
  /// A turn for this job, if it can have one without taking a lane out of order.
  std::optional<permit> turn_for(ticket& job) noexcept;
  void end_turn(ticket& job, unsigned issued, bool runnable) noexcept;

  /// So many of its operations have left the device.
  void retire(ticket& job, unsigned count) noexcept;

 private:
  [[nodiscard]] unsigned allowance(const ticket& job) const noexcept;
  void lease_free_lanes() noexcept;
  std::optional<permit> begin_turn(ticket& job) noexcept;
  void place(ticket& job) noexcept;

  unsigned lanes_;
  unsigned window_;
  /// Half a window, so that the device has one batch to run while the next is issued.
  unsigned batch_;
  std::vector<lane_index> free_;
  ready_queue waiting_;
  ready_queue turns_;
};

}  // namespace gantry::detail
