#pragma once

#include <boost/container/small_vector.hpp>

#include "runtime/scheduler/scheduler.hpp"

namespace gantry::detail {

/// Holds the scheduler's lock, with its state brought up to date. Whatever could take another lock
/// or run for long is noted here, and done once the lock is released.
class scheduler::section {
 public:
  explicit section(scheduler& of) noexcept : owner_{of} {
    lock_eagerly(owner_.mutex_);
    owner_.catch_up(*this);
  }
  section(const section&) = delete;
  section& operator=(const section&) = delete;

  ~section() {
    if (!discards_.empty()) run_discards();
    const bool has_turns = owner_.dispatcher_.has_turns();
    publish(owner_.has_turns_, has_turns);
    const bool new_deadline = publish(owner_.next_deadline_, owner_.deadlines_.next());
    owner_.mutex_.unlock();
    if (has_turns || new_deadline) owner_.crew_.ensure_one();
    woken.wake_all();
  }

  void release_later(ref<counted> object) { released_.push_back(std::move(object)); }

  /// The job stays active until its chain is destroyed, so it settles with its memory given back.
  void discard_later(job_state& job, operation* chain) {
    ++job.discards;
    discards_.emplace_back(&job, chain);
  }

  waiter_list woken;

 private:
  /// Writes only a change, to leave the line in the caches of those who poll it.
  template <class T>
  static bool publish(std::atomic<T>& copy, T value) noexcept {
    if (copy.load(std::memory_order_relaxed) == value) return false;
    copy.store(value);
    return true;
  }

  void run_discards() noexcept;

  scheduler& owner_;
  boost::container::small_vector<std::pair<job_state*, operation*>, 2> discards_;
  boost::container::small_vector<ref<counted>, 4> released_;
};

}  // namespace gantry::detail
