#pragma once

#include "runtime/scheduler/ticket.hpp"

namespace gantry::detail {

/// The jobs whose deadlines could still drop something.
class deadlines {
 public:
  void set_watched(ticket& job, bool watched) noexcept {
    if (!job.deadline || watched == job.by_expiry.is_linked()) return;
    if (watched) {
      jobs_.insert(job);
    } else {
      jobs_.erase(jobs_.iterator_to(job));
    }
  }

  [[nodiscard]] time_point next() const noexcept {
    return jobs_.empty() ? time_point::max() : *jobs_.begin()->deadline;
  }

  /// Null if none has expired.
  ticket* pop_expired(time_point now) noexcept {
    if (jobs_.empty() || now < next()) return nullptr;
    ticket& job = *jobs_.begin();
    jobs_.erase(jobs_.begin());
    return &job;
  }

 private:
  deadline_order<&ticket::by_expiry> jobs_;
};

}  // namespace gantry::detail
