#include "emulator/engine/execute/compute.hpp"

#include <cfenv>

#include "emulator/engine/execute/block.hpp"

namespace gantry::emulator {
namespace {

/// An operation's four sources. Those that it does not use are the zero register.
struct operands {
  lane_register& a;
  lane_register& b;
  lane_register& c;
  lane_register& d;

  operands(const block& state, const operation& op)
      : a{state[op.sources[0]]},
        b{state[op.sources[1]]},
        c{state[op.sources[2]]},
        d{state[op.sources[3]]} {}

  [[nodiscard, gnu::always_inline]] u64 evaluate(const lane_function& function, u32 lane) const {
    return function.one(a.at(lane), b.at(lane), c.at(lane), d.at(lane));
  }
};

/// Whether a linear value stays clear of the sign bit, so that both readings of it are linear.
bool never_wraps(const lane_register& value, u32 threads) {
  const u64 limit = u64{1} << (value.wide ? 62 : 31);
  return value.stride == 0 || (value.base < limit && value.stride < (u64{1} << 32) &&
                               value.base + value.stride * threads < limit);
}

bool compute_linear(block& state, const lane_function& function, const operands& in,
                    lane_register& out) {
  const bool one_factor_varies = in.a.stride == 0 || in.b.stride == 0;
  const auto monotonic = [&] {
    return never_wraps(in.a, state.threads) && never_wraps(in.b, state.threads);
  };
  bool linear = false;
  switch (function.rule) {
    case linearity::none: break;
    case linearity::always: linear = true; break;
    case linearity::product: linear = one_factor_varies; break;
    case linearity::shift: linear = in.b.stride == 0; break;
    case linearity::widening: linear = one_factor_varies && monotonic(); break;
    case linearity::ordering: {
      const u64 first = in.evaluate(function, state.lanes.active.begin);
      if (!monotonic() || first != in.evaluate(function, state.lanes.active.end - 1)) return false;
      state.assign(out, first);
      return true;
    }
  }
  if (!linear) return false;
  const u64 base = in.evaluate(function, 0);
  state.assign(out, base, in.evaluate(function, 1) - base);
  return true;
}

void compute_rows(block& state, const operation& op, lane_register& out) {
  std::array<const void*, 4> rows{};
  for (u32 i = 0; i < op.source_count; ++i) rows[i] = state.row_of(state[op.sources[i]]);
  const bool direct = state.may_overwrite(out);
  state.open(out);
  void* target = direct ? out.row : &state.spare_row;
  state.lanes.active.for_each_span(
      [&](u32 begin, u32 end) { op.function->many(target, rows.data(), begin, end); });
  if (!direct) blend_row(out, target, state.lanes.active);
}

// Not inlined, so that the cheap cases in `compute` pay for none of its set-up.
[[gnu::noinline]] void compute_lanes(block& state, const operation& op, bool linear) {
  const lane_function& function = *op.function;
  const operands in{state, op};
  lane_register& out = state[op.results[0]];
  if (linear && compute_linear(state, function, in, out)) return;
  if (function.many != nullptr && !state.sparse()) return compute_rows(state, op, out);
  state.open(out, op.in_place);
  state.lanes.active.for_each([&](u32 lane) { out.set(lane, in.evaluate(function, lane)); });
}

}  // namespace

void compute(block& state, const operation& op) {
  const operands in{state, op};
  lane_register& out = state[op.results[0]];
  const bool linear = in.a.linear && in.b.linear && in.c.linear && in.d.linear;
  if (linear && (in.a.stride | in.b.stride | in.c.stride | in.d.stride) == 0) {
    return state.assign(out, op.function->one(in.a.base, in.b.base, in.c.base, in.d.base));
  }
  if (state.lanes.active.count > 1) return compute_lanes(state, op, linear);
  const u32 lane = state.lanes.active.begin;
  const u64 value = in.evaluate(*op.function, lane);
  if (state.may_overwrite(out)) return out.become_linear(value, 0);
  state.open(out);
  out.set(lane, value);
}

void compute_rounded(block& state, const operation& op) {
  // The arithmetic is behind a function pointer, so the compiler cannot move it past these calls.
  std::fesetround(static_cast<int>(op.immediate));
  compute(state, op);
  std::fesetround(FE_TONEAREST);
}

}  // namespace gantry::emulator
