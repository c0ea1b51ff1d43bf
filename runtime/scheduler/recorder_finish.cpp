// What a body has recorded becomes a graph, or goes to its job's queue.

#include <algorithm>

#include "runtime/scheduler/recorder.hpp"
#include "runtime/scheduler/submission.hpp"

namespace gantry::detail {
namespace {

std::atomic<std::uint64_t> last_identity{0};

}  // namespace

ref<graph_state> recorder::finish_recording() {
  ref<graph_state> graph = std::move(whole_);
  const std::vector<allocation> allocated = std::move(allocations_);
  for (const allocation& each : allocated) {
    auto& block = static_cast<recorded_memory&>(*each.block);
    if (is_dropped(block)) {
      graph->scratch.push_back(ref<recorded_memory>::share(&block));
      continue;
    }
    // The body let a handle out, so the memory must stay in one place.
    block.backing = allocate_device(graph->device, {block.bytes, 1, block.site});
    block.address = block.backing.block->address.load();
    block.origin = {};
    block.free_user = &block.owner;
  }
  graph->has_calls = std::ranges::any_of(graph->steps, call_in);
  if (graph->scratch.empty()) graph->identity = ++last_identity;
  return graph;
}

milestone recorder::finish_repeat(submission& adding) {
  const ref<graph_state> all = std::move(whole_);
  for (const allocation& each : std::exchange(allocations_, {})) {
    adding.push_allocation(static_cast<pooled_memory&>(*each.block), each.site);
  }
  for (const ref<memory>& block : all->strangers) adding.await_allocation(*block);

  // The order of the steps keeps every edge, so they can be cut anywhere.
  milestone last;
  const std::span steps{all->steps};
  for (std::size_t first = 0; first < steps.size();) {
    std::size_t end = first;
    while (end < steps.size() && fits_a_graph(steps[end])) ++end;
    if (end > first) {
      last = push_graph(adding, steps.subspan(first, end - first), first);
    } else {
      adding.job.owner->counts.fell_back(&fallback_counts::not_recordable);
      last = adding.push(std::move(steps[end++].op));
    }
    first = end;
  }
  if (!last) last = adding.push_nothing();
  for (std::shared_ptr<const void>& owner : all->held)
    adding.job.owner->hold(adding.job, std::move(owner));
  return last;
}

milestone recorder::push_graph(submission& adding, std::span<step> steps, std::size_t first) {
  const auto graph = make_ref<graph_state>(adding.job.owner->device, site_);
  const auto renumbered = [&](std::uint32_t number) {
    return number > first ? static_cast<std::uint32_t>(number - first) : 0;
  };
  graph->steps.reserve(steps.size());
  for (step& each : steps) {
    graph->steps.push_back({std::move(each.op), renumbered(each.previous), renumbered(each.other)});
  }
  graph->has_calls = std::ranges::any_of(graph->steps, call_in);
  return adding.push(operation::make(ops::replay{graph.get()}, site_, {graph.get()}));
}

}  // namespace gantry::detail
