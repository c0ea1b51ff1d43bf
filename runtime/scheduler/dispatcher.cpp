#include "runtime/scheduler/dispatcher.hpp"

#include <algorithm>
#include <utility>

namespace gantry::detail {

using queued = ticket::queued;

dispatcher::dispatcher(unsigned lanes, unsigned window)
    : lanes_{lanes}, window_{window}, batch_{(window + 1) / 2} {
  for (unsigned i = lanes; i-- > 0;) free_.push_back(lane_index{i});
}

void dispatcher::set_runnable(ticket& job, bool runnable) noexcept {
  job.runnable = runnable;
  place(job);
}

std::optional<permit> dispatcher::next_turn() noexcept {
  for (lease_free_lanes(); !turns_.empty(); lease_free_lanes()) {
    if (const auto turn = begin_turn(turns_.pop())) return turn;
  }
  return std::nullopt;
}

std::optional<permit> dispatcher::turn_for(ticket& job) noexcept {
  lease_free_lanes();
  if (job.place != queued::for_turn) return std::nullopt;
  turns_.erase(job);
  return begin_turn(job);
}

void dispatcher::end_turn(ticket& job, unsigned issued, bool runnable) noexcept {
  job.in_turn = false;
  job.in_flight += issued;
  job.issued_in_lease = std::min(job.issued_in_lease + issued, window_);
  set_runnable(job, runnable);
}

void dispatcher::retire(ticket& job, unsigned count) noexcept {
  job.in_flight -= count;
  place(job);
}

unsigned dispatcher::allowance(const ticket& job) const noexcept {
  if (!job.runnable) return 0;
  unsigned most = std::min(batch_, window_ - job.in_flight);
  if (!waiting_.empty() && free_.empty()) {
    // It gives way after a window, or after a batch if someone more important is waiting.
    const unsigned lease = waiting_.has_above(job.level) ? batch_ : window_;
    most = std::min(most, lease - std::min(lease, job.issued_in_lease));
  }
  return most;
}

// Leasing is left until a turn is wanted, so that jobs which arrive together go by priority.
void dispatcher::lease_free_lanes() noexcept {
  while (!free_.empty() && !waiting_.empty()) {
    ticket& job = waiting_.pop();
    job.lane = free_.back();
    free_.pop_back();
    job.issued_in_lease = 0;
    job.place = queued::for_turn;
    turns_.push(job);
  }
}

std::optional<permit> dispatcher::begin_turn(ticket& job) noexcept {
  job.place = queued::nowhere;
  const unsigned most = allowance(job);
  if (most == 0) {  // Another job began to wait while this one queued for its turn.
    place(job);
    return std::nullopt;
  }
  job.in_turn = true;
  return permit{&job, most, !free_.empty()};
}

void dispatcher::place(ticket& job) noexcept {
  if (job.in_turn || job.place == queued::for_admission) return;
  queued wanted = queued::nowhere;
  if (job.lane && allowance(job) > 0) {
    wanted = queued::for_turn;
  } else if (job.in_flight == 0) {
    if (job.lane) free_.push_back(*std::exchange(job.lane, std::nullopt));
    if (job.runnable) wanted = queued::for_lane;
  }
  if (wanted == job.place) return;
  const auto queue = [&](queued which) -> ready_queue& {
    return which == queued::for_turn ? turns_ : waiting_;
  };
  if (job.place != queued::nowhere) queue(job.place).erase(job);
  if (wanted != queued::nowhere) queue(wanted).push(job);
  job.place = wanted;
}

}  // namespace gantry::detail
