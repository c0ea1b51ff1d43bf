#pragma once

#include <array>
#include <cstddef>

#include "runtime/scheduler/ticket.hpp"

namespace gantry::detail {

/// Who goes next: by priority, then by deadline, then by arrival. So that nobody starves, a level
/// that has been passed over `patience` times in a row goes next, and so does the oldest ticket of
/// a level that has been.
class ready_queue {
 public:
  static constexpr unsigned patience = 8;

  [[nodiscard]] bool empty() const noexcept { return size_ == 0; }

  [[nodiscard]] std::size_t size() const noexcept { return size_; }

  [[nodiscard]] bool has_above(priority level) const noexcept {
    for (std::size_t i = index(level) + 1; i < levels_.size(); ++i) {
      if (!levels_[i].arrivals.empty()) return true;
    }
    return false;
  }

  void push(ticket& job) noexcept {
    level_queue& level = levels_[index(job.level)];
    level.arrivals.push_back(job);
    if (job.deadline) level.urgent.insert(job);
    ++size_;
  }

  void erase(ticket& job) noexcept {
    level_queue& level = levels_[index(job.level)];
    if (&level.arrivals.front() == &job) level.oldest_passed_over = 0;
    level.arrivals.erase(level.arrivals.iterator_to(job));
    if (job.deadline) level.urgent.erase(level.urgent.iterator_to(job));
    if (level.arrivals.empty()) level.passed_over = 0;
    --size_;
  }

  /// It must not be empty.
  ticket& pop() noexcept {
    level_queue& level = next_level();
    const bool by_deadline = !level.urgent.empty() && level.oldest_passed_over++ < patience;
    ticket& job = by_deadline ? *level.urgent.begin() : level.arrivals.front();
    erase(job);
    return job;
  }

 private:
  struct level_queue {
    boost::intrusive::list<ticket, boost::intrusive::member_hook<
                                       ticket, decltype(ticket::by_arrival), &ticket::by_arrival>>
        arrivals;
    deadline_order<&ticket::by_urgency> urgent;
    unsigned passed_over = 0;
    unsigned oldest_passed_over = 0;
  };

  static std::size_t index(priority level) noexcept { return static_cast<std::size_t>(level); }

  level_queue& next_level() noexcept {
    std::size_t chosen = 0;
    for (std::size_t i = 0; i < levels_.size(); ++i) {
      if (levels_[i].arrivals.empty()) continue;
      chosen = i;
      if (levels_[i].passed_over >= patience) break;
    }
    for (std::size_t i = 0; i < chosen; ++i) levels_[i].passed_over += !levels_[i].arrivals.empty();
    levels_[chosen].passed_over = 0;
    return levels_[chosen];
  }

  std::array<level_queue, 3> levels_;  // Lowest first.
  std::size_t size_ = 0;
};

}  // namespace gantry::detail
