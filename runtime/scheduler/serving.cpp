// What workers, and waiters who help, do: issue, reap, spin and sleep.

#include <sys/prctl.h>

#include <set>

#include "runtime/operations/issue.hpp"
#include "runtime/scheduler/section.hpp"

namespace gantry::detail {
namespace {

using clock = std::chrono::steady_clock;

}  // namespace

void scheduler::work() noexcept {
  prctl(PR_SET_TIMERSLACK, 5000);  // The default would add 50 microseconds to every nap.
  for (int attempt = 1;; ++attempt) {
    const context_scope scope{device.api, device.context()};
    if (scope.status() != CUDA_SUCCESS) {
      if (attempt < 3) continue;
      device.declare_lost(scope.status(), "seen while starting a worker");
    }
    serve();
    break;
  }
  if (--running_workers_ == 0) close_resources();
  crew_.rouse();  // The next one may be asleep with no timeout.
}

void scheduler::serve() noexcept {
  std::optional<turn> current;
  bool progress = true;
  time_point quiet_since;
  while (true) {
    progress |=
        reap(issuer_kind::worker, current ? &current->issued : nullptr) == reaping::progress;
    if (current || needs_attention()) {
      // One section ends a turn and begins the next, so that a lone job is never up for grabs.
      section locked{*this};
      if (current) end_turn(*current, locked);
      expire(locked);
      begin_turn(dispatcher_.next_turn(), current);
      progress = true;
    }
    if (current) {
      if (has_turns_.load(std::memory_order_relaxed)) crew_.recruit();
      current->issue(issuer_kind::worker);
      continue;
    }

    const time_point now = clock::now();
    if (std::exchange(progress, false)) quiet_since = now;
    if (now - quiet_since >= pacing::spare_worker_spin && crew_.leave_if_spare()) {
      progress = crew_.sleep_until(time_point::max());
    } else if (now - quiet_since < pacing::worker_spin) {
      progress = linger();
    } else if (const std::optional<time_point> end = prepare_to_sleep(now - quiet_since)) {
      progress = crew_.sleep_until(*end);
    } else {
      return;
    }
  }
}

bool scheduler::assist(job_state& job, bool polling) noexcept {
  const context_scope scope{device.api, device.context()};
  if (scope.status() != CUDA_SUCCESS) return false;
  std::optional<turn> own;
  if (inbox_.load(std::memory_order_relaxed) || has_turns_.load(std::memory_order_relaxed)) {
    {
      const section locked{*this};
      if (job.head && !job.needs_worker && is_quick(*job.head))
        begin_turn(dispatcher_.turn_for(job), own);
    }
    if (own) {
      own->issue(issuer_kind::waiter);
      section locked{*this};
      end_turn(*own, locked);
    }
  }
  if (polling && reap(issuer_kind::waiter) != reaping::needs_worker) {
    waiter_polls_.store(waiter_polls_.load(std::memory_order_relaxed) + 1,
                        std::memory_order_relaxed);
  }
  return own.has_value();
}

void scheduler::begin_turn(std::optional<permit> granted, std::optional<turn>& into) noexcept {
  into.reset();
  if (!granted) return;
  auto& job = static_cast<job_state&>(*granted->job);
  if (options.merge_repeats && !job.repeats) job.repeats = lend_merger(job);
  into.emplace(job, lane_of(job), std::exchange(job.head, nullptr), *granted);
}

// The one that the job had last, which knows its loop. Otherwise the warmest, for jobs of one
// request each that all run the same launches.
merger* scheduler::lend_merger(const job_state& job) {
  if (spare_mergers_.empty()) {
    if (mergers_.size() == 2 * options.streams) return nullptr;
    spare_mergers_.push_back(mergers_.emplace_back(std::make_unique<merger>()).get());
  }
  auto chosen = std::ranges::find(spare_mergers_, job.serial, &merger::job_serial);
  if (chosen == spare_mergers_.end()) --chosen;
  merger* lent = *chosen;
  spare_mergers_.erase(chosen);
  lent->serve(job);
  return lent;
}

void scheduler::end_turn(turn& ended, section& locked) {
  job_state& job = ended.job;
  job.needs_worker = ended.needs_worker;
  if (ended.rest) job.head = ended.rest;  // Otherwise a new chain may have arrived already.
  if (ended.failure) {
    job.fail(ended.failed_at, ended.failure, locked.woken);
    close(job, ended.failure, locked);
  }
  if (ended.issued.count > 0) {
    ended.where.push(ended.issued);
    if (!ended.issued.awaits_verdict)
      job.advance(stage::issued, ended.issued.through, locked.woken);
  }
  if (ended.blocker) park(job, std::move(ended.blocker), locked);
  dispatcher_.end_turn(job, ended.issued.weight, job.head && !job.blocker);
  review(job, locked);
}

scheduler::reaping scheduler::reap(issuer_kind by, const batch* unpushed) noexcept {
  reaping outcome = reaping::nothing;
  for (const auto& each : lanes_) {
    if (!each->has_batches() || !each->try_begin_reaping()) continue;
    // Once the loss is handled, every unfinished position has failed, and nothing can succeed.
    const harvest found =
        loss_handled_.load() ? each->collect_lost() : each->collect(by == issuer_kind::waiter);
    if (found.batches == 0) {
      each->end_reaping();
    } else {
      section locked{*this};
      each->pop(found.batches);
      each->end_reaping();
      dispatcher_.retire(*found.job, found.weight);
      if (found.verdict) {
        found.job->fail(found.through, found.verdict, locked.woken);
        close(*found.job, found.verdict, locked);
      }
      if (found.ends_tree) found.job->advance(stage::issued, found.through, locked.woken);
      found.job->advance(stage::done, found.through, locked.woken);
      settle(*found.job, found.through, locked);
      review(*found.job, locked);
      outcome = std::max(outcome, reaping::progress);
    }
    if (found.left_some) outcome = reaping::needs_worker;
    if (found.fault != CUDA_SUCCESS) {
      declare_fault(found.fault, unpushed ? *unpushed : batch{});
      const section locked{*this};
    }
  }
  return outcome;
}

bool scheduler::needs_attention() const noexcept {
  if (inbox_.load(std::memory_order_relaxed) || has_turns_.load(std::memory_order_relaxed)) {
    return true;
  }
  const time_point deadline = next_deadline_.load(std::memory_order_relaxed);
  return deadline != time_point::max() && clock::now() >= deadline;
}

/// Spins until it is worth looking again. True if waiters did the polling meanwhile.
bool scheduler::linger() noexcept {
  bool attended = false;
  unsigned seen = waiter_polls_.load(std::memory_order_relaxed);
  for (auto pause = pacing::worker_look;; pause = std::min(8 * pause, pacing::attended_look)) {
    const time_point end = clock::now() + pause;
    do {
      if (has_turns_.load(std::memory_order_relaxed)) return attended;
      for (int i = 0; i < 8; ++i) cpu_relax();  // Leaves the core to a sibling thread.
    } while (clock::now() < end);
    const unsigned polled = waiter_polls_.load(std::memory_order_relaxed);
    if (polled == std::exchange(seen, polled) || end >= next_deadline_.load()) return attended;
    attended = true;
  }
}

/// Leaves the crew, and says when to look again. Nothing if it is time to end.
std::optional<time_point> scheduler::prepare_to_sleep(std::chrono::nanoseconds quiet) noexcept {
  crew_.leave();
  // If this finds work, its end wakes a worker, which may well be this one.
  const section locked{*this};
  if (active_.empty()) return stopped_ ? std::nullopt : std::optional{time_point::max()};
  const auto nap = dispatcher_.any_leased() ? pacing::nap(quiet) : pacing::parked_nap;
  return std::min(clock::now() + nap, deadlines_.next());
}

bool scheduler::begin_foreign_call(milestone& blocker) noexcept {
  const position ended = foreign_calls_ended_;
  if (++foreign_calls_ > options.workers) {
    --foreign_calls_;
    blocker = {*foreign_call_ends_, ended + 1, stage::done};
    return false;
  }
  crew_.leave();
  crew_.ensure_one();
  return true;
}

void scheduler::end_foreign_call() noexcept {
  crew_.join();
  --foreign_calls_;
  waiter_list woken;
  foreign_call_ends_->advance(stage::done, ++foreign_calls_ended_, woken);
  woken.wake_all();
}

CUresult scheduler::order_behind(job_state& job, position at, CUstream stream) noexcept {
  // The lock keeps the event from being recorded again for later work.
  const section locked{*this};
  if (job.succeeded(at, stage::done)) return CUDA_SUCCESS;
  const bool in_flight = job.lane && !job.ended(at, stage::done);
  CUevent finished = in_flight ? lane_of(job).event_covering(at) : nullptr;
  return finished ? device.api.stream_wait_event(stream, finished, 0) : CUDA_ERROR_NOT_READY;
}

failure_ptr scheduler::declare_fault(CUresult result, const batch& unsealed) {
  if (failure_ptr loss = device.loss()) return loss;
  // The driver does not say whose fault it was, so the message names the suspects.
  constexpr std::size_t most_named = 8;
  std::set<std::string> suspects;
  const auto note = [&](const batch& work) {
    const operation* op = work.first;
    for (unsigned i = 0; i < work.count && suspects.size() < most_named; ++i, op = op->next) {
      if (std::holds_alternative<ops::launch>(op->body) || work.awaits_verdict)
        suspects.insert(describe(*op));
      const auto* replay = std::get_if<ops::replay>(&op->body);
      if (!replay) continue;
      for (const step& each : replay->graph->steps) {
        if (each.op && suspects.size() < most_named)
          suspects.insert(describe(*each.op) + ", while " + describe(*op));
      }
    }
  };
  note(unsealed);
  for (const auto& each : lanes_) {
    while (!each->try_begin_reaping()) std::this_thread::yield();
    each->for_each_batch(note);
    each->end_reaping();
  }
  std::string circumstances = suspects.empty() ? "with no kernel of this executor in flight" : "";
  for (const std::string& suspect : suspects) {
    circumstances += (circumstances.empty() ? "after " : ", or ") + suspect;
  }
  // Before any waiter hears of it, since that may well end the process.
  telemetry.note_fault(fmt::format("device {} is lost to {}, {}", device.properties.ordinal,
                                   describe(device.api, result), circumstances));
  return device.declare_lost(result, circumstances);
}

}  // namespace gantry::detail
