#include "runtime/scheduler/turn.hpp"

#include "runtime/operations/issue.hpp"
#include "runtime/resources/memory_pool.hpp"
#include "runtime/scheduler/blocking_ban.hpp"
#include "runtime/scheduler/scheduler.hpp"

namespace gantry::detail {
namespace {

failure_ptr failure_from_exception() {
  const std::exception_ptr thrown = std::current_exception();
  try {
    throw;
  } catch (const error& ours) {
    return share({static_cast<errc>(ours.code().value()), {}, CUDA_SUCCESS, thrown});
  } catch (...) {
    return share({errc::call_failed, {}, CUDA_SUCCESS, thrown});
  }
}

void prefetch(const operation* op) noexcept {
  if (!op) return;
  for (std::size_t offset = 0; offset < 192; offset += 64) {
    __builtin_prefetch(reinterpret_cast<const char*>(op) + offset, 1);
  }
}

}  // namespace

milestone host_condition(const milestone& other, const device_state& device) noexcept {
  const job_state* source = other.line().as_job();
  const bool on_device =
      other.wanted() == stage::done && source && &source->owner->device == &device;
  return {other.line(), other.at(), on_device ? stage::issued : other.wanted()};
}

void turn::issue(issuer_kind by) noexcept {
  issued.job = &job;
  if (const CUresult result = where.open_stream(job.level, issued.stream))
    return fail(*rest, result);

  operation* last = nullptr;
  while (rest && !failure && !must_stop_before(*rest, by) && job.gate.claim(rest->at)) {
    operation& op = *rest;
    prefetch(op.next.load(std::memory_order_relaxed));  // It arrives while the driver works.
    if (!issue_one(op)) break;
    rest = job.queue.pop(&op);
    if (last) {
      last->next.store(&op, std::memory_order_relaxed);
    } else {
      issued.first = &op;
    }
    last = &op;
    ++issued.count;
    issued.through = op.at;
  }
  if (issued.count == 0) return;
  if (const CUresult result = where.seal(issued); is_sticky(result)) {
    job.owner->declare_fault(result, issued.first);
  }
}

bool turn::must_stop_before(const operation& op, issuer_kind by) const noexcept {
  if (issued.count == allowance_) return true;
  if (job.deadline && std::chrono::steady_clock::now() >= *job.deadline) return true;
  if (issued.count > 0 && job.observed.contains(issued.through)) return true;
  if (std::holds_alternative<ops::launch>(op.body)) return false;
  // A foreign call may take any time, so what came before it gets its event first.
  if (issued.count > 0 && std::holds_alternative<ops::call>(op.body)) return true;
  return by == issuer_kind::waiter && !is_quick(op);
}

bool turn::issue_one(operation& op) {
  if (const auto* after = std::get_if<ops::after>(&op.body)) return issue_after(op, *after->other);
  if (std::holds_alternative<ops::call>(op.body)) return issue_call(op);

  const CUresult result = detail::issue(op, {job.owner->device, issued.stream, where.staging});
  if (result == CUDA_SUCCESS) {
    if (std::holds_alternative<ops::download>(op.body) && !is_quick(op)) issued.quick = false;
    return true;
  }
  if (result == staging_is_full && !job.succeeded(op.at - 1, stage::done)) {
    blocker = {job, std::min(job.reached(stage::done) + 1, op.at - 1), stage::done};
    return false;
  }
  if (result == staging_is_full) return false;  // It has emptied meanwhile.
  auto* allocate = std::get_if<ops::allocate>(&op.body);
  if (result == CUDA_ERROR_OUT_OF_MEMORY && allocate && wait_for_memory(op, *allocate))
    return false;
  fail(op, result);
  return true;
}

bool turn::issue_after(const operation& op, const milestone& other) {
  timeline& line = other.line();
  if (&line == &job) return true;
  const milestone condition = host_condition(other, job.owner->device);
  // The scheduler parks or fails a job whose next operation is such a wait.
  if (!line.succeeded(condition.at(), condition.wanted())) return false;
  if (line.succeeded(other.at(), other.wanted())) return true;

  job_state& source = *line.as_job();
  const CUresult result = source.owner->order_behind(source, other.at(), issued.stream);
  if (result == CUDA_ERROR_NOT_READY) {
    blocker = other;
    return false;
  }
  if (result != CUDA_SUCCESS) fail(op, result);
  return true;
}

bool turn::issue_call(operation& op) {
  const scheduler::absence away{*job.owner};
  const blocking_ban ban{"inside job::call"};
  try {
    const CUresult result = detail::issue(op, {job.owner->device, issued.stream, where.staging});
    if (result != CUDA_SUCCESS) fail(op, result);
  } catch (...) {
    failure = failure_from_exception();
    failed_at = op.at;
  }
  return true;
}

// The job's own earlier operations may be all that holds some memory, and after them the frees that
// the device's thread has not reached.
bool turn::wait_for_memory(const operation& op, ops::allocate& allocate) {
  if (allocate.reclaimed || allocate.block->bytes > allocate.block->pool->limit()) return false;
  if (!job.succeeded(op.at - 1, stage::done)) {
    blocker = {job, op.at - 1, stage::done};
    return true;
  }
  allocate.reclaimed = true;
  const auto reclaimed = make_ref<timeline>();
  blocker = reclaimed->single_event();
  job.owner->device.reclaim([reclaimed] { reclaimed->end_single_event(); });
  return true;
}

void turn::fail(const operation& op, CUresult result) {
  failed_at = op.at;
  failure = is_sticky(result)
                ? job.owner->declare_fault(result, issued.first)
                : job.owner->device.explain(result, describe(op) + " in " + job.label());
}

}  // namespace gantry::detail
