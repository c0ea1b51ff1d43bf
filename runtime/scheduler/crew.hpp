#pragma once

#include <atomic>

#include "runtime/scheduler/semaphore.hpp"

namespace gantry::detail {

/// Counts the workers that will look for work soon, and wakes one when none will.
///
/// Invariant: whoever publishes work then calls ensure_one, and the last worker to leave the count
/// looks for work again before it sleeps. One of the two sees the other, so no wake-up is lost.
/// The waker counts the worker that it wakes, so a burst of submissions makes one system call.
class crew {
 public:
  /// Of `threads`, which all start awake, `size` are ever recruited at once.
  crew(unsigned size, unsigned threads) noexcept : size_{size}, alert_{threads} {}

  void ensure_one() noexcept { wake_if_below(1); }
  /// Wakes one more, if any is left.
  void recruit() noexcept { wake_if_below(size_); }
  /// Wakes one whatever the count says.
  void rouse() noexcept {
    join();
    tokens_.release();
  }

  void leave() noexcept { alert_.fetch_sub(1); }
  void join() noexcept { alert_.fetch_add(1); }

  /// Leaves only if that leaves another worker in charge.
  bool leave_if_spare() noexcept {
    unsigned seen = alert_.load(std::memory_order_relaxed);
    return seen > 1 && alert_.compare_exchange_strong(seen, seen - 1);
  }

  /// For a worker that has left. It is counted again on return. True if somebody woke it.
  bool sleep_until(semaphore::time_point end) noexcept {
    if (tokens_.acquire_until(end)) return true;
    join();
    return false;
  }

 private:
  void wake_if_below(unsigned wanted) noexcept {
    unsigned seen = alert_.load();
    while (seen < wanted) {
      if (alert_.compare_exchange_weak(seen, seen + 1)) return tokens_.release();
    }
  }

  const unsigned size_;
  std::atomic<unsigned> alert_;
  semaphore tokens_;
};

}  // namespace gantry::detail
