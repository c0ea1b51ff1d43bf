#include <gantry/fan_out.hpp>

#include <algorithm>
#include <vector>

#include "runtime/scheduler/submission.hpp"

namespace gantry::detail {
namespace {

/// Owned by the parent's operation behind the join. When the parent drops that operation, the
/// branches stop too. When it gets past it, they have nothing left to stop.
class branch_guard final : public counted {
 public:
  std::vector<ref<job_state>> branches;

 private:
  ~branch_guard() override {
    for (const auto& branch : branches) {
      if (!branch->succeeded(branch->submitted, stage::settled)) branch->cancel("its parent job");
    }
  }
};

}  // namespace

future<> fan_out(job& parent, std::size_t count, const std::function<void(job&, part)>& body,
                 std::source_location site) {
  submission adding{access::state(parent), site};
  adding.require_room();
  const std::size_t parts = std::min(count, adding.job.owner->options.streams);
  auto guard = make_ref<branch_guard>();
  std::vector<milestone> ends;
  try {
    for (std::size_t i = 0, offset = 0; i < parts; ++i) {
      const part share{offset, count / parts + (i < count % parts ? 1 : 0)};
      offset += share.count;
      job branch = parent.fork(site);
      guard->branches.push_back(ref<job_state>::share(access::state(branch)));
      body(branch, share);
      const future<> end = branch.finished();
      ends.push_back(access::state(end).goal);
    }
  } catch (...) {
    // What they have issued goes on, and the parent's later work must not race it.
    for (const auto& branch : guard->branches) {
      branch->cancel("an exception in fan_out");
      adding.push_after({*branch, branch->submitted, stage::settled});
    }
    throw;
  }
  for (milestone& end : ends) adding.push_after(std::move(end));
  return access::make<future<>>(adding.push_nothing({guard.get()}));
}

}  // namespace gantry::detail
