#include "ptx/analysis/pressure.hpp"

#include "ptx/analysis/checked.hpp"

namespace gantry::ptx {
namespace analysis {
namespace {

void record_peaks(pressure_finding& found, const class_counts& counts, location where) {
  register_pressure& peaks = found.peaks;
  const std::array by_class{&peaks.predicates, &peaks.bits16, &peaks.bits32, &peaks.bits64,
                            &peaks.bits128};
  constexpr class_counts words{0, 1, 1, 2, 4};
  std::uint32_t total = 0;
  for (std::size_t i = 0; i < counts.size(); ++i) {
    total += counts[i] * words[i];
    if (counts[i] > by_class[i]->count) *by_class[i] = {counts[i], where.line};
  }
  if (total > peaks.total.count) {
    peaks.total = {total, where.line};
    found.worst = where;
  }
}

}  // namespace

pressure_finding find_pressure(const flow& code, const liveness& live) {
  pressure_finding found{.peaks = {.function = code.source->name}};
  std::vector<bool> held(code.registers.size());
  for (std::size_t index = 0; index < code.blocks.size(); ++index) {
    const basic_block& block = code.blocks[index];
    const auto steps = std::span{code.steps}.subspan(block.first, block.end - block.first);
    if (steps.empty()) continue;
    for (std::uint32_t i = steps.front().first_mention; i < steps.back().end_mention; ++i) {
      held[code.mentions[i].id] = live.held_on_entry[i];
    }
    class_counts counts = live.entry_counts[index];
    const auto set_held = [&](register_id id, bool now) {
      if (held[id] == now) return;
      held[id] = now;
      std::uint32_t& count = counts[class_index(code.registers[id].type)];
      count = now ? count + 1 : count - 1;
    };
    for (const step& at : steps) {
      // A result needs a register even if nothing reads it, and may take that of a last use.
      for (std::uint32_t i = at.first_mention; i < at.end_mention; ++i) {
        const mention& each = code.mentions[i];
        if (each.written || !live.live_after[i]) set_held(each.id, each.written);
      }
      record_peaks(found, counts,
                   at.source->where.line != 0 ? at.source->where : code.source->where);
      for (std::uint32_t i = at.first_mention; i < at.end_mention; ++i) {
        if (!live.live_after[i]) set_held(code.mentions[i].id, false);
      }
    }
  }
  return found;
}

}  // namespace analysis

std::vector<register_pressure> measure_pressure(std::string_view text) {
  return analysis::with_checked_unit(text, {}, [](const unit& source) {
    const analysis::module_variables outside = analysis::variables_of(source);
    std::vector<register_pressure> all;
    for (const item& entry : source.items) {
      if (const function* defined = analysis::defined_function(entry)) {
        const analysis::flow code = analysis::make_flow(*defined, outside);
        all.push_back(analysis::find_pressure(code, analysis::find_liveness(code)).peaks);
      }
    }
    return all;
  });
}

}  // namespace gantry::ptx
