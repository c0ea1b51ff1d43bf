#pragma once

#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include <gantry/options.hpp>

#include "runtime/scheduler/issue_gate.hpp"
#include "runtime/scheduler/operation_queue.hpp"
#include "runtime/scheduler/recorder.hpp"
#include "runtime/scheduler/ticket.hpp"
#include "runtime/scheduler/timeline.hpp"

namespace gantry::detail {

class merger;
class scheduler;

/// A job. Its handle, its futures, and the scheduler while it has work, each hold a reference.
/// As a waiter, it stands for the job while that is parked.
class job_state final : public timeline, public ticket, public waiter {
 public:
  job_state(std::shared_ptr<scheduler> on, const job_options& chosen, std::source_location made_at);

  job_state* as_job() noexcept override { return this; }

  /// Starts to listen to the stop token, which may cancel the job here and now.
  void listen();
  void cancel(const char* by) noexcept;
  [[nodiscard]] job_options options() const { return {level, deadline, stop_token_, name_}; }

  /// The first position from `first` on that may have a future, now or later, but at most `last`.
  [[nodiscard]] position next_observed(position first, position last) const noexcept {
    return observed.next(first, std::min(last, submitted.load(std::memory_order_acquire)));
  }

  [[nodiscard]] const std::string& name() const noexcept { return name_; }
  /// "job 'resize' (made at main.cpp:12)"
  [[nodiscard]] std::string label() const;

  const std::shared_ptr<scheduler> owner;
  const std::source_location site;
  /// Unlike its address, never reused.
  const std::uint64_t serial;

  // Written by the submitting thread.
  operation_queue queue;
  std::atomic<position> submitted{0};
  /// While set, it takes the submissions, and `recorded` is this branch's last step in it.
  ref<recorder> recording;
  std::uint32_t recorded = 0;
  /// A submission came after the job had failed. It has the position after `submitted`.
  bool refused = false;
  /// The latest operation of another job that this one is known to be ordered after.
  struct {
    std::uint64_t serial = 0;
    position at = 0;
  } ordered_after;
  /// A new chain, on its way to the scheduler through the inbox.
  operation* announced = nullptr;
  job_state* next_in_inbox = nullptr;

  // Guarded by the scheduler's lock.
  struct held_owner {
    position until;
    std::shared_ptr<const void> object;
  };
  /// The queued chain, unless a turn or a discard has it.
  operation* head = nullptr;
  /// Set once nothing more may be issued.
  failure_ptr closed_by;
  /// Valid while parked.
  milestone blocker;
  unsigned discards = 0;
  bool handle_dropped = false;
  /// A waiter found that the next operation is not one for it.
  bool needs_worker = false;
  /// Lent by the scheduler, if it merges repeats and has one to spare.
  merger* repeats = nullptr;
  std::vector<held_owner> held;
  /// The jobs that do a part of this one's work. They fail with it, and it settles after them.
  std::vector<job_state*> branches;
  job_state* parent = nullptr;
  boost::intrusive::list_member_hook<> while_active;

  issue_gate gate;
  /// For a stall report: the kind of operation that a turn is spending long on, if any.
  enum class lengthy : unsigned char { nothing, call, graph };
  std::atomic<lengthy> busy_with{lengthy::nothing};

 private:
  struct on_stop {
    job_state* job;
    void operator()() const noexcept { job->cancel("its stop token"); }
  };

  void wake() noexcept override;

  const std::string name_;
  const std::stop_token stop_token_;
  // Last, so that it is destroyed first: that waits for a callback which is using the rest.
  std::unique_ptr<std::stop_callback<on_stop>> stop_callback_;
};

}  // namespace gantry::detail
