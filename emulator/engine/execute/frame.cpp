#include "emulator/engine/execute/frame.hpp"

#include "emulator/engine/execute/block.hpp"

namespace gantry::emulator {
namespace {

void lay_out(frame& target, u32 threads) {
  const std::size_t warps = (threads + warp_size - 1) / warp_size;
  const auto lines_of = [&](const slot_info& info) {
    return warps * (info.size == width::wide ? 4 : 2);
  };
  std::size_t lines = 0;
  for (const slot_info& info : target.code->slots) lines += lines_of(info);
  if (lines > target.capacity) {
    target.storage = std::make_unique_for_overwrite<frame::cache_line[]>(lines);
    target.capacity = lines;
  }
  target.registers.clear();
  frame::cache_line* next = target.storage.get();
  for (const slot_info& info : target.code->slots) {
    target.registers.push_back(
        {.row = next, .wide = info.size == width::wide, .temporary = info.temporary});
    next += lines_of(info);
  }
}

void apply(const block& owner, const preset& source, lane_register& target) {
  const auto value_at = [&](u32 lane) {
    return source.read != nullptr ? source.read(owner, lane, source.argument) : source.argument;
  };
  const u64 first = value_at(0);
  if (source.scope != varies::by_lane || owner.threads == 1) return target.become_linear(first, 0);
  const u64 stride = value_at(1) - first;
  bool linear = true;
  for (u32 lane = 0; lane < owner.threads; ++lane) {
    const u64 value = value_at(lane);
    linear = linear && value == first + stride * lane;
    target.set(lane, value);
  }
  target.become_linear(first, stride);
  target.linear = linear;
  target.filled = true;
}

}  // namespace

void frame_pool::reset() {
  // A deep recursion should not hold its memory for the life of the thread.
  constexpr std::size_t frames_kept = 16;
  if (frames_.size() > frames_kept) frames_.resize(frames_kept);
  callees_.clear();
  used_ = 0;
}

frame& frame_pool::get(const block& owner, const function_code& code, u32 depth) {
  if (const auto known = callees_.find({&code, depth}); known != callees_.end())
    return *known->second;
  if (used_ == frames_.size()) frames_.push_back(std::make_unique<frame>());
  frame& made = *frames_[used_];
  made.code = &code;
  made.depth = depth;
  made.index = used_++;
  lay_out(made, owner.threads);
  for (const preset& source : code.presets) apply(owner, source, made[source.target]);
  if (depth > 0) callees_.emplace(std::pair{&code, depth}, &made);
  return made;
}

void frame_pool::enter_block(const block& owner) {
  for (u32 i = 0; i < used_; ++i) {
    frame& target = *frames_[i];
    for (const preset& source : target.code->presets) {
      if (source.scope == varies::by_block) apply(owner, source, target[source.target]);
    }
  }
}

}  // namespace gantry::emulator
