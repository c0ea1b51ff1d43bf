#include "runtime/telemetry/kernel_table.hpp"

#include "runtime/driver/text.hpp"

namespace gantry::detail {

const kernel_table::known& kernel_table::add(const variant& key, const facts& found) {
  if (variants_.size() == 8 * most_names) variants_.clear();
  std::string name = as_utf8(found.name);  // Two names must not come out as the same label.
  const bool has_room = rows_.size() < most_names || rows_.contains(name);
  if (!has_room) name = "(others)";
  kernel_stats& row = rows_[name];
  row.name = name;
  return variants_[key] = has_room ? known{&row, found.registers, found.occupancy} : known{&row};
}

stats_report kernel_table::read() {
  const std::scoped_lock lock{mutex_};
  stats_report report{.timed_graphs = timed_graphs_, .graph_device_time = graph_device_time_};
  report.kernels.reserve(rows_.size());
  for (const auto& [name, row] : rows_) report.kernels.push_back(row);
  return report;
}

}  // namespace gantry::detail
