// An operation in words, for errors and reports.

#include "runtime/operations/issue.hpp"
#include "runtime/operations/tree.hpp"

namespace gantry::detail {
namespace {

struct describer {
  std::string operator()(ops::nothing) const { return "an empty operation"; }
  std::string operator()(const ops::launch& launch) const {
    return "launching kernel " + in_quotes(launch.kernel->name);
  }
  std::string operator()(const ops::tree& tree) const {
    const tree_state& state = *tree.state;
    const std::string launch = "kernel " + in_quotes(tree.kernel->name) + " nested";
    switch (state.step.load()) {
      case tree_state::steps::claiming:
        return fmt::format("making room in the launch pool for a max_pending of {}, to launch {}",
                           state.limits.max_pending, launch);
      case tree_state::steps::allocating:
        return (*this)(state.allocation) + " for the ledger, to launch " + launch;
      default: return "launching " + launch;
    }
  }
  std::string operator()(const ops::allocate& allocate) const {
    const memory_pool& pool = *allocate.block->pool;
    return fmt::format("allocating {} bytes (with {} of the executor's limit of {} in use)",
                       allocate.block->bytes, pool.in_use(), pool.limit());
  }
  std::string operator()(const ops::copy& copy) const {
    return fmt::format("copying {} bytes", copy.to.bytes);
  }
  std::string operator()(const ops::upload&) const { return "uploading"; }
  std::string operator()(const ops::download&) const { return "downloading"; }
  std::string operator()(const ops::fill& fill) const {
    return fmt::format("filling {} bytes", fill.to.bytes);
  }
  std::string operator()(ops::call call) const {
    return call.may_capture ? "running a function given to job::capture"
                            : "running a function given to job::call";
  }
  std::string operator()(ops::replay) const { return "running a graph"; }
  std::string operator()(ops::after) const { return "waiting for another job"; }
  std::string operator()(ops::await_event) const { return "waiting for a foreign stream"; }
  std::string operator()(ops::hand_over) const { return "handing over to a foreign stream"; }
};

}  // namespace

std::string describe(const operation& op) {
  const std::string action = std::visit(describer{}, op.body);
  return op.site.line() == 0 ? action : action + " at " + describe(op.site);
}

}  // namespace gantry::detail
