#include "ptx/analysis/blocks.hpp"

#include <algorithm>

namespace gantry::ptx::analysis {
namespace {

bool leaves_block(const instruction& source) {
  return is_branch(source) || source.opcode == "ret" || source.opcode == "exit" ||
         source.opcode == "trap";
}

/// Where control may go. A place is a step or, past the last step, a `.branchtargets` list.
struct jump_table {
  std::vector<std::uint32_t> of_step;  ///< A place, or `nothing`.
  std::vector<std::vector<std::uint32_t>> of_list;
};

/// A label is visible in the whole of its scope, so all are gathered before any is looked up.
jump_table resolve_jumps(const flow& code) {
  struct label_scope {
    std::uint32_t parent;
    std::unordered_map<std::string_view, std::uint32_t> places;
  };
  const auto step_count = static_cast<std::uint32_t>(code.steps.size());
  std::vector<label_scope> all{{nothing}};
  std::vector<std::uint32_t> scope_of_step{0};
  std::vector<std::pair<const target_list*, std::uint32_t>> lists;
  std::uint32_t current = 0;
  for (const statement& line : *code.source->body) {
    if (std::holds_alternative<instruction>(line)) {
      scope_of_step.push_back(current);
    } else if (const auto* mark = std::get_if<label>(&line)) {
      all[current].places[mark->name] = static_cast<std::uint32_t>(scope_of_step.size());
    } else if (const auto* list = std::get_if<target_list>(&line); list && !list->for_calls) {
      all[current].places[list->name] = step_count + static_cast<std::uint32_t>(lists.size());
      lists.emplace_back(list, current);
    } else if (std::holds_alternative<scope_begin>(line)) {
      all.push_back({current});
      current = static_cast<std::uint32_t>(all.size() - 1);
    } else if (std::holds_alternative<scope_end>(line)) {
      current = all[current].parent;
    }
  }

  const auto place_of = [&](std::string_view name, std::uint32_t scope) {
    for (; scope != nothing; scope = all[scope].parent) {
      const auto found = all[scope].places.find(name);
      if (found != all[scope].places.end()) return found->second;
    }
    return nothing;
  };
  jump_table jumps{std::vector(step_count, nothing)};
  for (std::size_t i = 0; i < scope_of_step.size(); ++i) {
    const instruction& source = *code.steps[i].source;
    if (is_branch(source) && !source.operands.empty()) {
      jumps.of_step[i] = place_of(source.operands.back().name, scope_of_step[i]);
    }
  }
  for (const auto& [list, scope] : lists) {
    std::vector<std::uint32_t>& places = jumps.of_list.emplace_back();
    for (const std::string& name : list->targets) {
      if (const std::uint32_t place = place_of(name, scope); place < step_count) {
        places.push_back(place);
      }
    }
  }
  return jumps;
}

/// Judges by position alone: whatever lies within a backward jump counts as part of a loop.
void mark_loops(flow& code, const jump_table& jumps, std::size_t count) {
  std::vector<std::uint32_t> first_in_list;
  first_in_list.reserve(jumps.of_list.size());
  for (const auto& places : jumps.of_list) {
    first_in_list.push_back(places.empty() ? nothing : std::ranges::min(places));
  }
  std::uint32_t lowest = nothing;
  for (std::size_t i = count; i-- > 0;) {
    basic_block& block = code.blocks[i];
    std::uint32_t place = jumps.of_step[block.end - 1];
    if (place != nothing && place >= code.steps.size()) {
      place = first_in_list[place - code.steps.size()];
    }
    lowest = std::min(lowest, place);
    block.may_repeat = lowest <= block.first;
  }
}

}  // namespace

void find_blocks(flow& code) {
  const jump_table jumps = resolve_jumps(code);
  const auto step_count = static_cast<std::uint32_t>(code.steps.size());
  std::vector<bool> starts(step_count + 1);
  starts[0] = true;
  for (std::uint32_t i = 0; i < step_count; ++i) {
    if (leaves_block(*code.steps[i].source)) starts[i + 1] = true;
    if (jumps.of_step[i] < step_count) starts[jumps.of_step[i]] = true;
  }
  for (const auto& places : jumps.of_list) {
    for (const std::uint32_t place : places) starts[place] = true;
  }
  for (std::uint32_t i = 0; i < step_count; ++i) {
    if (starts[i]) code.blocks.push_back({.first = i});
    code.blocks.back().end = i + 1;
    code.steps[i].block = static_cast<std::uint32_t>(code.blocks.size() - 1);
  }

  // A list is a block, so that many branches through one long list make few edges.
  const auto count = static_cast<std::uint32_t>(code.blocks.size());
  code.blocks.resize(count + jumps.of_list.size());
  const auto link = [&](std::uint32_t from, std::uint32_t place) {
    const std::uint32_t to =
        place < step_count ? code.steps[place].block : count + (place - step_count);
    code.blocks[from].successors.push_back(to);
    code.blocks[to].predecessors.push_back(from);
  };
  for (std::uint32_t i = 0; i < count; ++i) {
    const std::uint32_t last = code.blocks[i].end - 1;
    if (jumps.of_step[last] != nothing) link(i, jumps.of_step[last]);
    if (code.steps[last].condition != 0 || !leaves_block(*code.steps[last].source)) {
      link(i, last + 1);
    }
  }
  for (std::uint32_t i = 0; i < jumps.of_list.size(); ++i) {
    for (const std::uint32_t place : jumps.of_list[i]) link(count + i, place);
  }
  mark_loops(code, jumps, count);
}

}  // namespace gantry::ptx::analysis
