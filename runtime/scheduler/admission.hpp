#pragma once

#include <cstddef>

#include "runtime/scheduler/ready_queue.hpp"

namespace gantry::detail {

/// Keeps the bound on live jobs. Invariant: nobody queues while there is a free place.
class admission {
 public:
  explicit admission(std::size_t places) noexcept : free_{places} {}

  bool try_enter(ticket& job) noexcept {
    if (free_ == 0) return false;
    --free_;
    job.admitted = true;
    return true;
  }

  [[nodiscard]] std::size_t waiting() const noexcept { return queue_.size(); }

  void enqueue(ticket& job) noexcept {
    job.place = ticket::queued::for_admission;
    queue_.push(job);
  }

  void withdraw(ticket& job) noexcept {
    job.place = ticket::queued::nowhere;
    queue_.erase(job);
  }

  /// Returns the job that takes its place, if one was waiting.
  ticket* leave(ticket& job) noexcept {
    job.admitted = false;
    ++free_;
    if (queue_.empty()) return nullptr;
    ticket& next = queue_.pop();
    next.place = ticket::queued::nowhere;
    try_enter(next);
    return &next;
  }

 private:
  std::size_t free_;
  ready_queue queue_;
};

}  // namespace gantry::detail
