// How a job moves between idle, queued, parked, in flight and closed.

#include <algorithm>

#include "runtime/scheduler/section.hpp"

namespace gantry::detail {
namespace {

using queued = ticket::queued;

failure_ptr missed_deadline(const job_state& job) {
  return share({errc::deadline_exceeded,
                job.label() + " reached its deadline before this operation was issued"});
}

}  // namespace

void scheduler::section::run_discards() noexcept {
  while (!discards_.empty()) {
    const auto taken = std::exchange(discards_, {});
    owner_.mutex_.unlock();
    for (const auto& [job, chain] : taken) job->queue.discard(chain);
    lock_eagerly(owner_.mutex_);
    for (const auto& [job, chain] : taken) {
      --job->discards;
      owner_.review(*job, *this);
    }
  }
}

void scheduler::catch_up(section& locked) {
  if (device.is_lost() && !loss_handled_.load(std::memory_order_relaxed)) {
    refusal_ = device.loss();
    refusing_ = true;
    close_all(refusal_, locked);
    loss_handled_ = true;
  }
  if (!inbox_.load()) return;

  job_state* oldest = nullptr;
  for (job_state* newest = inbox_.exchange(nullptr); newest;) {
    job_state* older = std::exchange(newest->next_in_inbox, oldest);
    oldest = std::exchange(newest, older);
  }
  while (oldest) {
    job_state& job = *std::exchange(oldest, oldest->next_in_inbox);
    job.head = job.announced;
    if (stopped_ || loss_handled_.load(std::memory_order_relaxed)) close(job, refusal_, locked);
    review(job, locked);
    job.release();  // The inbox's. With a chain it is active, so this is not the last.
  }
}

void scheduler::expire(section& locked) {
  if (deadlines_.next() == time_point::max()) return;
  const time_point now = std::chrono::steady_clock::now();
  while (ticket* late = deadlines_.pop_expired(now)) {
    auto& job = static_cast<job_state&>(*late);
    close(job, missed_deadline(job), locked);
    review(job, locked);
  }
}

void scheduler::close(job_state& job, const failure_ptr& why, section& locked) {
  if (job.closed_by) return;
  job.closed_by = why;
  job.fail(job.gate.close(), why, locked.woken);
  if (job.place == queued::for_admission) admission_.withdraw(job);
}

// Closing comes first for all, so that no place freed by one job goes to another that must fail.
void scheduler::close_all(const failure_ptr& why, section& locked) {
  for (job_state& job : active_) {
    close(job, why, locked);
    job.fail(1, why, locked.woken);
  }
  for (job_state* job : active_jobs()) review(*job, locked);
}

/// Reviewing one job can take others off the list. They live until the section ends.
std::vector<job_state*> scheduler::active_jobs() {
  std::vector<job_state*> jobs;
  jobs.reserve(active_.size());
  for (job_state& job : active_) jobs.push_back(&job);
  return jobs;
}

/// Brings everything else in line with the job's own fields. Every change ends here.
void scheduler::review(job_state& job, section& locked) {
  // A turn may end by parking the job itself, and is reviewed then.
  if (job.head && !job.closed_by && !job.blocker && !job.in_turn) check_barrier(job, locked);
  if (job.closed_by) {
    drop_queued(job, locked);
    close_branches(job, locked);
  }
  dispatcher_.set_runnable(job, job.head && !job.blocker);

  const bool admitting = job.place == queued::for_admission;
  const bool busy = job.head || job.lane || job.discards > 0 || admitting || !job.branches.empty();
  deadlines_.set_watched(job, !job.closed_by && (job.head || job.in_turn || admitting));
  if (busy != job.while_active.is_linked()) {
    if (busy) {
      job.retain();
      active_.push_back(job);
    } else {
      active_.erase(active_.iterator_to(job));
      locked.release_later(ref<counted>::adopt(&job));
    }
  }
  if (busy) return;
  if (job.repeats) spare_mergers_.push_back(std::exchange(job.repeats, nullptr));
  if (job.handle_dropped && job.admitted) vacate(job, locked);
  release_held(job, timeline::never);
  if (job.closed_by) job.advance(stage::settled, timeline::never, locked.woken);
  if (job.handle_dropped && job.parent) leave_parent(job, locked);
}

void scheduler::close_branches(job_state& job, section& locked) {
  // A review takes a branch off the list once it has settled, and then reviews this job again.
  const auto is_open = [](const job_state* branch) { return !branch->closed_by; };
  for (auto open = std::ranges::find_if(job.branches, is_open); open != job.branches.end();
       open = std::ranges::find_if(job.branches, is_open)) {
    job_state& branch = **open;
    close(branch, job.closed_by, locked);
    review(branch, locked);
  }
}

void scheduler::leave_parent(job_state& job, section& locked) {
  job_state& parent = *std::exchange(job.parent, nullptr);
  std::erase(parent.branches, &job);
  if (!parent.branches.empty()) return;
  parent.branches.shrink_to_fit();
  review(parent, locked);
}

void scheduler::drop_queued(job_state& job, section& locked) {
  if (job.blocker && job.blocker.unsubscribe(job)) {
    locked.release_later(ref<counted>::adopt(&job));
    locked.release_later(ref<counted>::share(&job.blocker.line()));
    job.blocker = {};
  }
  if (!job.head) return;
  // The head may have been claimed, and then put back to be tried again.
  job.fail(job.head->at, job.closed_by, locked.woken);
  locked.discard_later(job, std::exchange(job.head, nullptr));
}

/// A wait for another job is judged here, so that the job needs no stream to park or to fail.
void scheduler::check_barrier(job_state& job, section& locked) {
  const auto* after = std::get_if<ops::after>(&job.head->body);
  if (!after || &after->other->line() == &job) return;
  const milestone& other = *after->other;
  park(job, host_condition(other, device), locked);
  if (job.blocker) return;
  if (const failure_ptr why = other.line().cause(other.at(), other.wanted()))
    close(job, why, locked);
}

/// Does nothing if `blocker` has ended.
void scheduler::park(job_state& job, milestone blocker, section& locked) {
  if (blocker.subscribe(job)) {
    job.retain();  // In time: waking it needs the lock, and it has another reference until then.
    job.blocker = std::move(blocker);
  } else {
    locked.release_later(ref<counted>::share(&blocker.line()));
  }
}

void scheduler::release_held(job_state& job, position through) {
  if (job.held.empty()) return;
  const auto kept = std::ranges::find_if(
      job.held, [&](const job_state::held_owner& each) { return each.until > through; });
  for (auto each = job.held.begin(); each != kept; ++each) {
    device.release_later(std::move(each->object));
  }
  job.held.erase(job.held.begin(), kept);
  if (job.held.empty()) job.held.shrink_to_fit();
}

void scheduler::vacate(job_state& job, section& locked) {
  ticket* next = admission_.leave(job);
  if (!next) return;
  auto& admitted = static_cast<job_state&>(*next);
  [[maybe_unused]] const bool open = admitted.gate.claim(1);  // A closed job does not queue.
  for (const stage each : {stage::issued, stage::done, stage::settled}) {
    admitted.advance(each, 1, locked.woken);
  }
  review(admitted, locked);
}

}  // namespace gantry::detail
