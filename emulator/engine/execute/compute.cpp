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
  // A function reads only as many bits of each argument as its type has.
  const auto evaluate = [&](u64 lane) {
    return function.one(in.a.base + in.a.stride * lane, in.b.base + in.b.stride * lane,
                        in.c.base + in.c.stride * lane, in.d.base + in.d.stride * lane);
  };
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
      const u64 first = evaluate(state.lanes.active.begin);
      if (!monotonic() || first != evaluate(state.lanes.active.end - 1)) return false;
      state.assign(out, first);
      return true;
    }
  }
  if (!linear) return false;
  const u64 base = evaluate(0);
  state.assign(out, base, evaluate(1) - base);
  return true;
}

[[gnu::noinline]] void compute_rows(block& state, const operation& op, lane_register& out) {
  std::array<const void*, 4> rows{};
  for (u32 i = 0; i < op.source_count; ++i) rows[i] = state.row_of(state[op.sources[i]]);
  const bool direct = state.may_overwrite(out);
  state.open(out);
  void* target = direct ? out.row : &state.spare_row;
  state.lanes.active.for_each_span(
      [&](u32 begin, u32 end) { op.function->many(target, rows.data(), begin, end); });
  if (!direct) blend_row(out, target, state.lanes.active);
}

[[gnu::noinline]] void compute_each(block& state, const operation& op, lane_register& out) {
  const operands in{state, op};
  state.open(out, op.in_place);
  state.lanes.active.for_each([&](u32 lane) { out.set(lane, in.evaluate(*op.function, lane)); });
}

void compute_lanes(block& state, const operation& op, lane_register& out) {
  if (op.function->many != nullptr && !state.sparse()) return compute_rows(state, op, out);
  compute_each(state, op, out);
}

[[gnu::noinline]] void compute_strided(block& state, const operation& op, lane_register& out) {
  if (!compute_linear(state, *op.function, {state, op}, out)) compute_lanes(state, op, out);
}

[[gnu::noinline]] void compute_one_lane(block& state, const operation& op, lane_register& out) {
  const u32 lane = state.lanes.active.begin;
  const u64 value = operands{state, op}.evaluate(*op.function, lane);
  if (state.may_overwrite(out)) return out.become_linear(value, 0);
  state.open(out);
  out.set(lane, value);
}

}  // namespace

// The other cases are not inlined, so that the cheapest pays for none of their set-up.
void compute(block& state, const operation& op) {
  const operands in{state, op};
  lane_register& out = state[op.results[0]];
  const bool linear = in.a.linear && in.b.linear && in.c.linear && in.d.linear;
  if (linear && (in.a.stride | in.b.stride | in.c.stride | in.d.stride) == 0) {
    return state.assign(out, op.function->one(in.a.base, in.b.base, in.c.base, in.d.base));
  }
  if (state.lanes.active.count == 1) return compute_one_lane(state, op, out);
  if (linear) return compute_strided(state, op, out);
  compute_lanes(state, op, out);
}

void compute_rounded(block& state, const operation& op) {
  // The arithmetic is behind a function pointer, so the compiler cannot move it past these calls.
  std::fesetround(static_cast<int>(op.immediate));
  compute(state, op);
  std::fesetround(FE_TONEAREST);
}

}  // namespace gantry::emulator
