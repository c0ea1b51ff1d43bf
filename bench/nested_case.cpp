// One tree, whose shape depends on its data: nested, and driven from the host level by level.

#include <gantry/ptx/builder.hpp>

#include "bench/cases.hpp"
#include "bench/measure.hpp"
#include "bench/rig.hpp"

namespace gantry::bench {
namespace {

constexpr unsigned tree_depth = 6, tree_fan = 4, node_threads = 128;
constexpr unsigned widest_level = 1U << (2 * tree_depth);

using nested_node = void(nest, unsigned*, unsigned);
using listed_nodes = void(unsigned*, const unsigned*, unsigned*, unsigned*, bool);

/// A block's work for one node: totals[0] counts the nodes, and totals[1] sums their hashes.
/// Then one thread calls `descend` for each child.
void write_node(const ptx::pointer<unsigned>& totals, const ptx::value<unsigned>& id,
                const ptx::value<bool>& may_split,
                const std::function<void(ptx::value<unsigned>)>& descend) {
  const ptx::value thread = ptx::thread_index();
  const ptx::value child = id * tree_fan + thread + 1;
  const ptx::value hash = child * 2654435761U;
  ptx::atomic_add(totals + 1, hash);
  ptx::if_(thread == 0, [&] { ptx::atomic_add(totals, 1); });
  ptx::if_(may_split && thread < tree_fan && hash >> 30 != 0, [&] { descend(child); });
}

std::string write_tree_kernels() {
  ptx::builder code;
  const auto node = code.declare_kernel<nested_node>("node", {"totals", "id"});
  code.define(node, [&](auto totals, auto id) {
    write_node(totals, id, ptx::depth() < tree_depth,
               [&](auto child) { ptx::spawn(node, {.block = {node_threads}}, totals, child); });
  });
  code.kernel<listed_nodes>(
      "level", {"totals", "ids", "next", "next_count", "may_split"},
      [](auto totals, auto ids, auto next, auto next_count, auto may_split) {
        write_node(totals, ids[ptx::block_index()], may_split,
                   [&](auto child) { next[ptx::atomic_add(next_count, 1)] = child; });
      });
  return code.text();
}

}  // namespace

figures nested_tree(rig& on) {
  const device running = on.device_that_runs_kernels();
  executor gpu{running};
  const program code = program::from_ptx(running, write_tree_kernels());
  const kernel<nested_node> node{code, "node"};
  const kernel<listed_nodes> level{code, "level"};
  const auto totals = running.allocate<unsigned>(2), next_count = running.allocate<unsigned>(1);
  std::array lists{running.allocate<unsigned>(widest_level),
                   running.allocate<unsigned>(widest_level)};
  job work = gpu.make_job();

  struct outcome {
    std::vector<unsigned> totals;
    double host_launches = 0;
    double round_trips = 0;
  } from_device, from_host;
  const auto nested_way = [&] {
    from_device = {};
    work.fill(totals, 0);
    work.launch(node, nested{{.block = node_threads}, {.max_depth = tree_depth, .sync_depth = 4}},
                totals, 0);
    from_device.totals = work.download(totals).get();
    // The launch waits for its status word, and then the download for the totals.
    from_device.host_launches = 1;
    from_device.round_trips = 2;
  };
  const auto host_way = [&] {
    from_host = {};
    work.fill(totals, 0);
    work.fill(lists[0].slice(0, 1), 0);
    for (unsigned depth = 0, nodes = 1; nodes > 0; ++depth) {
      const bool may_split = depth < tree_depth;
      work.fill(next_count, 0);
      work.launch(level, {.grid = nodes, .block = node_threads}, totals, lists[0], lists[1],
                  next_count, may_split);
      ++from_host.host_launches;
      if (!may_split) break;
      nodes = work.download(next_count).get()[0];
      ++from_host.round_trips;
      std::swap(lists[0], lists[1]);
    }
    from_host.totals = work.download(totals).get();
    ++from_host.round_trips;
  };
  const comparison times{running.is_emulated() ? 1 : on.scaled(40), {nested_way, host_way}};
  if (from_device.totals != from_host.totals) throw std::runtime_error{"the two trees differ"};

  figures found{{"nodes", from_host.totals[0]},
                {"nested_host_launches", from_device.host_launches},
                {"nested_device_launches", from_device.totals[0] - 1},
                {"nested_round_trips", from_device.round_trips},
                {"levelled_host_launches", from_host.host_launches},
                {"levelled_round_trips", from_host.round_trips}};
  // The emulator's times would say nothing of a GPU's.
  if (!running.is_emulated()) {
    found.emplace_back("ratio", times.ratio(0, 1));
    found.emplace_back("nested_microseconds", times.microseconds(0, 1));
  }
  return found;
}

}  // namespace gantry::bench
