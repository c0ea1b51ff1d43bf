#include "emulator/engine/decode/assign_slots.hpp"

#include <algorithm>
#include <span>

namespace gantry::emulator {
namespace {

constexpr u32 never = ~u32{0};

struct lifetime {
  u32 first = never;  ///< Operations, in the order of the text.
  u32 last = 0;
  u32 segment = 0;
  bool temporary = false;
  bool written = false;
};

std::span<slot> results_of(operation& op) {
  return {op.results.data(), op.result_count};
}
std::span<slot> sources_of(operation& op) {
  return {op.sources.data(), op.source_count};
}

/// A segment is a run of operations that no lane enters or leaves, and no other group interrupts.
std::vector<lifetime> find_lifetimes(function_code& code) {
  std::vector<bool> labelled(code.operations.size());
  for (const u32 target : code.labels) labelled[target] = true;
  std::vector<lifetime> lives(code.slots.size());
  u32 segment = 0;
  for (u32 pc = 0; pc < code.operations.size(); ++pc) {
    operation& op = code.operations[pc];
    if (labelled[pc]) ++segment;
    const auto mention = [&](slot name, bool writes) {
      lifetime& life = lives[static_cast<u32>(name)];
      if (life.first == never) life = {pc, pc, segment, writes};
      life.last = pc;
      life.temporary = life.temporary && life.segment == segment;
      life.written = life.written || writes;
    };
    for (const slot name : sources_of(op)) mention(name, false);
    for (const slot name : results_of(op)) mention(name, true);
    if (op.control != flow::straight) ++segment;
  }
  return lives;
}

u32 peak_registers(const function_code& code, const std::vector<lifetime>& lives) {
  std::vector<int> change(code.operations.size());
  for (std::size_t i = 0; i < lives.size(); ++i) {
    if (!lives[i].written) continue;
    const int cost = code.slots[i].size == width::wide ? 2 : 1;
    change[lives[i].first] += cost;
    change[lives[i].last] -= cost;
  }
  int in_use = 0;
  int peak = 0;
  for (const int step : change) peak = std::max(peak, in_use += step);
  return static_cast<u32>(peak);
}

}  // namespace

u32 assign_slots(function_code& code) {
  std::vector<lifetime> lives = find_lifetimes(code);
  const u32 estimate = peak_registers(code, lives);

  constexpr auto reserved = static_cast<u32>(slot::first_free);
  std::vector<slot_info> slots(code.slots.begin(), code.slots.begin() + reserved);
  std::vector<u32> renamed(code.slots.size(), never);
  for (u32 i = 0; i < reserved; ++i) renamed[i] = i;
  std::array<std::vector<u32>, 2> unused;  // By width.
  const auto unused_like = [&](u32 old) -> auto& {
    return unused[static_cast<u8>(code.slots[old].size)];
  };
  const auto rename = [&](slot& name) {
    const auto old = static_cast<u32>(name);
    if (renamed[old] == never && lives[old].temporary && !unused_like(old).empty()) {
      renamed[old] = unused_like(old).back();
      unused_like(old).pop_back();
    } else if (renamed[old] == never) {
      renamed[old] = static_cast<u32>(slots.size());
      slots.push_back({code.slots[old].size, lives[old].temporary});
    }
    name = static_cast<slot>(renamed[old]);
  };

  for (preset& value : code.presets) rename(value.target);
  for (u32 pc = 0; pc < code.operations.size(); ++pc) {
    operation& op = code.operations[pc];
    operation original = op;
    for (slot& name : sources_of(op)) rename(name);
    for (slot& name : results_of(op)) {
      rename(name);
      op.in_place = op.in_place || std::ranges::count(sources_of(op), name) != 0;
    }
    for (const std::span<slot> names : {sources_of(original), results_of(original)}) {
      for (const slot name : names) {
        const auto old = static_cast<u32>(name);
        if (lives[old].last == pc && std::exchange(lives[old].temporary, false))
          unused_like(old).push_back(renamed[old]);
      }
    }
  }
  code.slots = std::move(slots);
  return estimate;
}

}  // namespace gantry::emulator
