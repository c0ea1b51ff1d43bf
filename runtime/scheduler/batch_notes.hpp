#pragma once

#include "runtime/scheduler/lane.hpp"
#include "runtime/telemetry/trace_records.hpp"

// A batch that has been issued, as telemetry wants to hear of it.
namespace gantry::detail {

/// A plain or nested launch. It has no kernel if the operation is neither.
struct launch_view {
  explicit launch_view(const operation& op) noexcept {
    if (const auto* launch = std::get_if<ops::launch>(&op.body)) {
      kernel = launch->kernel;
      size = &launch->size;
    } else if (const auto* tree = std::get_if<ops::tree>(&op.body)) {
      kernel = tree->kernel;
      size = &tree->size;
    }
  }

  const kernel_state* kernel = nullptr;
  const launch_size* size = nullptr;
};

/// Calls `visit(launch, carrier)`, where the carrier is the launch itself or the replay that has
/// it.
template <class Visit>
void for_each_launch(const batch& work, position end, Visit visit) {
  for (operation* op = work.first; op && op->at < end; op = op->next) {
    if (launch_view{*op}.kernel) visit(*op, *op);
    const auto* replay = std::get_if<ops::replay>(&op->body);
    if (!replay) continue;
    for (const step& each : replay->graph->steps) {
      if (each.op && launch_view{*each.op}.kernel) visit(*each.op, *op);
    }
  }
}

/// One line for each launch, at the trace level.
void log_launches(const batch& issued, unsigned stream);

/// Fills in the record's operations and their names.
void add_slices(const batch& issued, traced_batch& record);

}  // namespace gantry::detail
