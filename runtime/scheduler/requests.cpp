// What jobs and their handles ask of the scheduler, from any thread.

#include <algorithm>

#include "runtime/scheduler/section.hpp"

namespace gantry::detail {

void scheduler::enrol(job_state& job, bool may_wait) {
  section locked{*this};
  if (!may_wait) {
    if (refusal_) refusal_->raise();
    if (admission_.try_enter(job)) return;
    raise(
        errc::queue_full,
        "the executor has its max_jobs of {} live jobs, at {}. Await executor::admit() for a place",
        options.max_jobs, describe(job.site));
  }
  if (refusal_) close(job, refusal_, locked);
  if (!job.closed_by && admission_.try_enter(job)) return;
  job.submitted = 1;
  if (admission_.waiting() >= options.max_waiting_jobs) {
    close(job,
          share({errc::queue_full, fmt::format("the executor has its max_waiting_jobs of {}, at {}",
                                               options.max_waiting_jobs, describe(job.site))}),
          locked);
  }
  if (!job.closed_by) admission_.enqueue(job);
  review(job, locked);
}

[[gnu::noinline]] void scheduler::announce(job_state& job, operation* chain) noexcept {
  job.retain();
  job.announced = chain;
  job.next_in_inbox = inbox_.load(std::memory_order_relaxed);
  while (!inbox_.compare_exchange_weak(job.next_in_inbox, &job)) {
  }
  // A shutdown that began since the submission checked may have left no worker to read the inbox.
  if (refusing_.load()) const section locked{*this};
  crew_.ensure_one();
}

[[gnu::noinline]] void scheduler::refuse_next(job_state& job) {
  job.refused = true;
  if (job.has_failure()) return;
  section locked{*this};
  job.fail(job.submitted + 1, refusal_, locked.woken);
}

void scheduler::cancel(job_state& job, const failure_ptr& why) {
  section locked{*this};
  close(job, why, locked);
  review(job, locked);
}

void scheduler::unpark(job_state& job) noexcept {
  section locked{*this};
  locked.release_later(ref<counted>::share(&job.blocker.line()));
  job.blocker = {};
  review(job, locked);
}

void scheduler::hold(job_state& job, std::shared_ptr<const void> object) {
  const section locked{*this};
  if (!job.while_active.is_linked()) return device.release_later(std::move(object));
  job.held.push_back({job.submitted, std::move(object)});
  // Refusing would free what the device is using, so past the bound it is held, and then reported.
  const std::size_t most = std::max<std::size_t>(options.max_queued_operations, 65'536);
  if (job.held.size() > most) {
    raise(errc::queue_full, "{} holds more than {} owners. Await job::settled()", job.label(),
          most);
  }
}

void scheduler::add_branch(job_state& parent, job_state& branch) {
  section locked{*this};
  parent.branches.push_back(&branch);
  branch.parent = &parent;
  review(parent, locked);
}

void scheduler::drop_handle(job_state& job) noexcept {
  section locked{*this};
  job.handle_dropped = true;
  if (job.place == ticket::queued::for_admission) {
    close(job, share({errc::cancelled, job.label() + " gave up waiting for admission"}), locked);
  }
  review(job, locked);
}

}  // namespace gantry::detail
