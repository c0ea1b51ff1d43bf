#include "runtime/scheduler/probe.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/driver/text.hpp"
#include "runtime/operations/issue.hpp"
#include "runtime/resources/spelling.hpp"
#include "runtime/scheduler/scheduler.hpp"
#include "runtime/telemetry/nvtx.hpp"
#include "runtime/telemetry/trace.hpp"

namespace gantry::detail {
namespace {

using std::chrono::nanoseconds;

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

bool is_merged(const batch& work) noexcept {
  return work.graph && !std::holds_alternative<ops::replay>(work.first->body);
}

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

// It asks the driver directly: an error here must not be the one that declares a fault.
std::optional<double> occupancy_of(const kernel_state& kernel, unsigned threads, unsigned shared) {
  constexpr unsigned warp = 32;
  int blocks = 0;
  if (kernel.device.api.occupancy_blocks(&blocks, kernel.handle, static_cast<int>(threads), shared))
    return std::nullopt;
  const unsigned whole_warps = (threads + warp - 1) / warp * warp;
  return static_cast<double>(blocks) * whole_warps /
         kernel.device.abilities.threads_per_multiprocessor;
}

kernel_stats& row_of(const launch_view& launch, kernel_table::editor& table) {
  const kernel_state& kernel = *launch.kernel;
  const launch_size& size = *launch.size;
  const unsigned threads = size.block[0] * size.block[1] * size.block[2];
  return table.row({kernel.serial, threads, size.shared_bytes}, [&] {
    return kernel_table::facts{kernel.name, kernel.traits.registers,
                               occupancy_of(kernel, threads, size.shared_bytes)};
  });
}

void count_launches(const batch& issued, position end, trace_time began) {
  const trace_time now = std::chrono::steady_clock::now();
  kernel_table::editor table{issued.job->owner->telemetry.kernels};
  for_each_launch(issued, end, [&](const operation& launch, const operation& carrier) {
    // The driver takes a batch's operations at a steady pace, which spares a clock for each.
    const auto later = static_cast<unsigned>(issued.graph ? 0 : issued.through - carrier.at);
    const trace_time taken = now - (now - began) * later / issued.count;
    kernel_stats& row = row_of(launch_view{launch}, table);
    ++row.launches;
    row.queue_time +=
        std::max(nanoseconds::zero(), taken.time_since_epoch() - carrier.submitted_at);
  });
}

void log_launches(const batch& issued, position end, unsigned stream) {
  const std::string whose = issued.job->label();
  for_each_launch(issued, end, [&](operation& launch, const operation& carrier) {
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

}  // namespace

void probe::begin(const batch& empty) noexcept {
  const job_state& job = *empty.job;
  const instruments& all = job.owner->telemetry;
  if (all.marks_ranges) {
    nvtx::push(as_one_line(job.name().empty() ? "job at " + describe(job.site)
                                              : job.name().substr(0, trace::longest_name)));
  }
  began_ = std::chrono::steady_clock::now();
  timing_ = all.level == statistics::device_time;
  start_timing(empty.stream);
}

void probe::note(const batch& issued, position failed_from) noexcept {
  const job_state& job = *issued.job;
  const instruments& all = job.owner->telemetry;
  const bool failed = failed_from <= issued.through;
  timing_ = timing_ && !failed;
  if (all.level != statistics::off) count_launches(issued, failed_from, began_);
  // The launch that the driver refused is the one most worth seeing.
  if (is_logged(log_level::trace)) log_launches(issued, timeline::never, stream_number_);
  if (!all.tracer) return;
  traced_batch record{.executor = all.number,
                      .device = job.owner->device.properties.ordinal,
                      .stream = stream_number_,
                      .job = job.serial,
                      .job_name = job.name().substr(0, trace::longest_name),
                      .job_site = job.site,
                      .began = began_,
                      .result = failed ? batch_outcome::failed : batch_outcome::unfinished};
  add_slices(issued, record);
  trace_entry_ = all.tracer->add(std::move(record));
}

void probe::end_turn(const batch& issued) noexcept {
  const scheduler& owner = *issued.job->owner;
  if (owner.telemetry.marks_ranges) nvtx::pop();
  // A fault that was found during this turn saved the trace without its batch.
  if (owner.telemetry.tracer && issued.count > 0 && owner.device.is_lost())
    owner.telemetry.tracer->save();
}

void probe::finish(const batch& ended, batch_outcome how) noexcept {
  scheduler& owner = *ended.job->owner;
  std::optional<nanoseconds> elapsed;
  float milliseconds = 0;
  if (timing_ && how != batch_outcome::lost &&
      !owner.device.api.event_elapsed_time(&milliseconds, start_.handle(), end_.handle())) {
    elapsed = nanoseconds{std::llround(double{milliseconds} * 1e6)};
    kernel_table::editor table{owner.telemetry.kernels};
    if (ended.graph || std::holds_alternative<ops::replay>(ended.first->body)) {
      table.add_graph(*elapsed);
    } else if (const launch_view launch{*ended.first}; launch.kernel) {
      kernel_stats& row = row_of(launch, table);
      ++row.timed_launches;
      row.device_time += *elapsed;
    }
  }
  if (trace* tracer = owner.telemetry.tracer) tracer->finish(trace_entry_, how, elapsed);
}

}  // namespace gantry::detail
