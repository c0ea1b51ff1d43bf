#pragma once

#include <array>
#include <atomic>
#include <limits>
#include <mutex>
#include <vector>

#include <gantry/detail/milestone.hpp>

#include "runtime/driver/failure.hpp"
#include "runtime/scheduler/observers.hpp"
#include "runtime/scheduler/waiter_list.hpp"

namespace gantry::detail {

class job_state;
class recorder;

/// How far a chain of operations has come, and who waits for what. Thread-safe.
///
/// Invariant: once a position has ended at a stage, its outcome there never changes.
/// The calls that end positions gather the waiters in `woken`, to be woken once no lock is held.
class timeline : public counted {
 public:
  static constexpr position never = std::numeric_limits<position>::max();

  /// The job that this is, if it is one.
  virtual job_state* as_job() noexcept { return nullptr; }
  virtual recorder* as_recorder() noexcept { return nullptr; }

  [[nodiscard]] position reached(stage which) const noexcept {
    return track_of(which).reached.load(std::memory_order_acquire);
  }
  [[nodiscard]] bool succeeded(position at, stage which) const noexcept {
    return at <= reached(which);
  }
  [[nodiscard]] bool ended(position at, stage which) const noexcept {
    return succeeded(at, which) ||
           at >= track_of(which).failed_from.load(std::memory_order_acquire);
  }
  [[nodiscard]] bool has_failure() const noexcept {
    return track_of(stage::done).failed_from.load(std::memory_order_acquire) != never;
  }
  /// Null unless that position has failed.
  [[nodiscard]] virtual failure_ptr cause(position at, stage which) const;

  /// Positions up to `through` have come as far as `which`, except those that have failed.
  void advance(stage which, position through, waiter_list& woken) noexcept;
  /// Positions from `first` on fail, except those that have ended. They still settle.
  void fail(position first, const failure_ptr& why, waiter_list& woken);
  /// Stops waiting for anything to settle.
  void abandon(const failure_ptr& why, waiter_list& woken) noexcept;

  /// For a timeline of one event, which is position 1.
  [[nodiscard]] milestone single_event() noexcept { return {*this, 1, stage::done}; }
  void end_single_event(const failure_ptr& why = nullptr);

  bool subscribe(waiter& sleeper, position at, stage which) noexcept;
  bool unsubscribe(waiter& sleeper, stage which) noexcept;

  /// The positions that have a future.
  observers observed;

 protected:
  /// For a constructor of a timeline that gives its own cause.
  void fail_from_the_start() noexcept {
    for (track& each : tracks_) each.failed_from.store(1, std::memory_order_relaxed);
  }

 private:
  struct track {
    std::atomic<position> reached{0};
    std::atomic<position> failed_from{never};
    waiter_list waiters;
  };
  struct cut {
    position first;
    failure_ptr why;
  };

  track& track_of(stage which) noexcept { return tracks_[static_cast<std::size_t>(which)]; }
  [[nodiscard]] const track& track_of(stage which) const noexcept {
    return tracks_[static_cast<std::size_t>(which)];
  }
  static void collect(track& from, waiter_list& woken) noexcept;

  std::array<track, 3> tracks_;
  mutable std::mutex mutex_;
  /// Oldest first, so each starts earlier than the one before it.
  std::vector<cut> cuts_;
  failure_ptr abandoned_;
};

}  // namespace gantry::detail
