#pragma once

#include <atomic>
#include <cstddef>

#include "runtime/scheduler/timeline.hpp"

namespace gantry::detail {

/// Bounds how many workers are inside foreign calls at once. Thread-safe, with no lock to take one.
///
/// Invariant: only calls that do run are counted. So whoever is refused waits for the end of a call
/// that is under way, and that end is sure to come.
class call_slots {
 public:
  explicit call_slots(std::size_t count) : free_{count} {}

  /// False, with what to wait for before the next try, if none is free.
  bool try_take(milestone& blocker) noexcept {
    const position ended = ended_;  // First, or the end that frees a slot could slip in between.
    for (std::size_t seen = free_; seen > 0;) {
      if (free_.compare_exchange_weak(seen, seen - 1)) return true;
    }
    blocker = {*ends_, ended + 1, stage::done};
    return false;
  }

  /// No lock may be held.
  void give_back() noexcept {
    ++free_;
    waiter_list woken;
    ends_->advance(stage::done, ++ended_, woken);
    woken.wake_all();
  }

  /// The timeline of every blocker that try_take gives.
  [[nodiscard]] const timeline& ends() const noexcept { return *ends_; }

 private:
  std::atomic<std::size_t> free_;
  std::atomic<position> ended_{0};
  const ref<timeline> ends_ = make_ref<timeline>();
};

}  // namespace gantry::detail
