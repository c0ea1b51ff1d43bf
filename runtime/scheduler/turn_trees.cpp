// The turn that launches a tree. It is a batch of its own.

#include <algorithm>

#include "runtime/operations/issue.hpp"
#include "runtime/operations/tree.hpp"
#include "runtime/scheduler/scheduler.hpp"

namespace gantry::detail {
namespace {

/// By priority, then deadline, then arrival. Each is a time, so one that waits comes first in the
/// end.
launch_pool::rank rank_in_pool(const job_state& job) {
  constexpr std::chrono::seconds level_apart{10};
  const auto now = std::chrono::steady_clock::now();
  const auto latest = now + level_apart;
  const int levels_below = static_cast<int>(priority::high) - static_cast<int>(job.level);
  return std::clamp(job.deadline.value_or(latest), now, latest) + levels_below * level_apart;
}

}  // namespace

bool turn::issue_tree(operation& op) {
  // A share of the pool is not kept idle behind the job's earlier work, which may take any time.
  if (!job.succeeded(op.at - 1, stage::done)) {
    blocker = {job, op.at - 1, stage::done};
    return false;
  }
  tree_state& tree = *std::get<ops::tree>(op.body).state;
  const auto woken = make_ref<timeline>();
  CUresult result = tree.share.ask(rank_in_pool(job), [woken] { woken->end_single_event(); });
  if (result == CUDA_ERROR_NOT_READY) {
    blocker = woken->single_event();
    return false;
  }
  if (result == CUDA_SUCCESS) {
    tree.step = tree_state::steps::allocating;
    result = tree.ledger->bind(issued.stream);
    if (result == CUDA_ERROR_OUT_OF_MEMORY && wait_for_memory(op, tree.allocation)) return false;
  }
  if (result == CUDA_SUCCESS) {
    tree.step = tree_state::steps::launching;
    result = detail::issue(op, {job.owner->device, issued.stream, where.staging});
  }
  if (result != CUDA_SUCCESS) {
    fail(op, result);
    return true;
  }
  end_ = op.at;
  issued.awaits_verdict = true;
  blocker = {job, op.at, stage::done};
  return true;
}

}  // namespace gantry::detail
