// The turn that launches a tree. It is a batch of its own.

#include "runtime/operations/issue.hpp"
#include "runtime/operations/tree.hpp"
#include "runtime/scheduler/scheduler.hpp"

namespace gantry::detail {

bool turn::issue_tree(operation& op) {
  // A share of the pool is not kept idle behind the job's earlier work, which may take any time.
  if (!job.succeeded(op.at - 1, stage::done)) {
    blocker = {job, op.at - 1, stage::done};
    return false;
  }
  tree_state& tree = *std::get<ops::tree>(op.body).state;
  const auto granted = make_ref<timeline>();
  if (!tree.share.ask([granted] { granted->end_single_event(); })) {
    blocker = granted->single_event();
    return false;
  }
  if (tree.share.must_grow()) {
    if (!run_at_length(op, [&] { return tree.share.grow(job.owner->device.api); })) return false;
    if (failure) return true;
  }

  end_ = op.at;
  if (const CUresult result =
          detail::issue(op, {job.owner->device, issued.stream, where.staging})) {
    fail(op, result);
    return true;
  }
  issued.awaits_verdict = true;
  blocker = {job, op.at, stage::done};
  return true;
}

}  // namespace gantry::detail
