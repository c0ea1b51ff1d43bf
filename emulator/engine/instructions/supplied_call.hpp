#pragma once

#include <algorithm>
#include <cstring>

#include "emulator/engine/execute/block.hpp"

namespace gantry::emulator {

/// One thread's call to a function that the driver or the device runtime supplies. The operation's
/// `immediate` is the call site.
class supplied_call {
 public:
  supplied_call(block& caller, const operation& op, u32 thread)
      : state{caller}, lane{thread}, site_{caller.lanes.current->code->call_sites[op.immediate]} {}

  /// Any bytes that the caller did not pass are those of `T{}`.
  template <class T = u64>
  [[nodiscard]] T argument(std::size_t index) const {
    const stack_range where = site_.parameters[index];
    T value{};
    std::memcpy(&value, home(where), std::min<std::size_t>(where.size, sizeof value));
    return value;
  }

  void give(u64 result) const {
    for (const stack_range where : site_.results)
      std::memcpy(home(where), &result, std::min<std::size_t>(where.size, sizeof result));
  }

  block& state;
  const u32 lane;

 private:
  [[nodiscard]] std::byte* home(stack_range where) const {
    return state.memory.local(lane, state[slot::stack_base].at(lane) + where.offset);
  }

  const call_layout& site_;
};

}  // namespace gantry::emulator
