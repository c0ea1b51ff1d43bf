#include "runtime/scheduler/batch_notes.hpp"

#include <algorithm>

#include "runtime/resources/extents.hpp"
#include "runtime/resources/kernel_state.hpp"
#include "runtime/resources/spelling.hpp"
#include "runtime/scheduler/job_state.hpp"
#include "runtime/telemetry/log.hpp"
#include "runtime/telemetry/trace.hpp"

namespace gantry::detail {
namespace {

bool is_merged(const batch& work) noexcept {
  return work.graph && !std::holds_alternative<ops::replay>(work.first->body);
}

/// Fills in what is special to an operation, and gives its name.
struct slice_maker {
  using kind = traced_operation::kind;
  traced_operation& slice;
  bool in_graph;

  [[nodiscard]] std::string_view as(kind type, std::string_view name,
                                    std::uint64_t amount = 0) const {
    slice.type = type;
    slice.amount = amount;
    return name;
  }
  template <class Launch>
    requires requires(Launch launch) { launch.kernel; }
  std::string_view operator()(const Launch& launch) const {
    slice.grid = launch.size.grid;
    slice.block = launch.size.block;
    return as(kind::kernel, launch.kernel->name, launch.size.shared_bytes);
  }
  std::string_view operator()(ops::replay replay) const {
    return as(kind::graph, in_graph ? "graph replay" : "graph issued plainly",
              replay.graph->steps.size());
  }
  std::string_view operator()(ops::after after) const {
    if (const job_state* source = after.other->line().as_job()) slice.other_job = source->serial;
    return as(kind::wait, "after", after.other->at());
  }
  std::string_view operator()(const ops::allocate& op) const {
    return as(kind::transfer, "allocate", op.block->bytes);
  }
  std::string_view operator()(const ops::copy& op) const {
    return as(kind::transfer, "copy", op.to.bytes);
  }
  std::string_view operator()(const ops::upload& op) const {
    return as(kind::transfer, "upload", op.to.bytes);
  }
  std::string_view operator()(const ops::download& op) const {
    return as(kind::transfer, "download", op.from.bytes);
  }
  std::string_view operator()(const ops::fill& op) const {
    return as(kind::transfer, "fill", op.to.bytes);
  }
  std::string_view operator()(ops::await_event) const {
    return as(kind::wait, "after a foreign stream");
  }
  std::string_view operator()(ops::hand_over) const { return as(kind::other, "hand_to"); }
  std::string_view operator()(ops::call) const { return as(kind::other, "call"); }
  std::string_view operator()(ops::nothing) const { return as(kind::other, "empty"); }
};

}  // namespace

void log_launches(const batch& issued, unsigned stream) {
  const std::string whose = issued.job->label();
  for_each_launch(issued, timeline::never, [&](operation& launch, const operation& carrier) {
    const launch_view view{launch};
    const launch_mode& mode = view.kernel->mode;
    const auto& [grid, block, shared_bytes] = *view.size;
    std::string form = spell(shape{widen(grid), widen(block), shared_bytes});
    if (mode.cooperative) form += ", cooperative";
    if (mode.cluster[0] > 0) form += ", cluster " + spell(widen(mode.cluster));
    if (std::holds_alternative<ops::tree>(launch.body)) form += ", nested";

    // Only a plain launch has had its late addresses written into its own bytes.
    std::vector<binding> unbound;
    if (issued.graph || &launch != &carrier) {
      for (const use& each : launch.uses()) {
        if (each.place != binding::bound) unbound.push_back({nullptr, each.place});
      }
    }
    log(log_level::trace,
        fmt::format("{} at {}, {}on stream {}, in {}",
                    spell_launch(*view.kernel, form, launch.bytes(), unbound),
                    describe(launch.site), issued.graph ? "in a graph " : "", stream, whose));
  });
}

void add_slices(const batch& issued, traced_batch& record) {
  if (is_merged(issued)) {
    record.names = {"merged launches"};
    record.operations = {{.type = traced_operation::kind::graph,
                          .first = issued.first->at,
                          .last = issued.through,
                          .site = issued.first->site,
                          .amount = issued.count}};
    return;
  }
  record.operations.reserve(issued.count);
  for (const operation* op = issued.first; op; op = op->next) {
    traced_operation& slice = record.operations.emplace_back();
    slice.first = slice.last = op->at;
    slice.site = op->site;
    const std::string_view name = std::visit(slice_maker{slice, issued.graph != nullptr}, op->body)
                                      .substr(0, trace::longest_name);
    const auto known = std::ranges::find(record.names, name);
    slice.name = static_cast<std::uint32_t>(known - record.names.begin());
    if (known == record.names.end()) record.names.emplace_back(name);
  }
}

}  // namespace gantry::detail
