#include "emulator/engine/instructions/mbarrier.hpp"

#include <cstring>

#include "emulator/engine/instructions/accesses.hpp"

namespace gantry::emulator {
namespace {

// From the lowest bit: 20 of pending arrivals, 20 of expected arrivals, 21 of bytes plus 2^20, the
// parity, and a mark that neither zeroed nor fresh memory has.
constexpr s64 mbarrier_limit = s64{1} << 20;
constexpr u64 mbarrier_mark = 2;

enum class mbarrier_step : u8 {
  init,
  inval,
  expect_tx,
  complete_tx,
  arrive,
  arrive_drop,
  test_token,
  test_parity,
};

/// The sources are the address, a count, token or parity, and the bytes to expect first.
void step_mbarrier(block& state, const operation& op) {
  if (op.result_count != 0) state.open(state[op.results[0]], op.in_place);
  state.lanes.active.for_each([&](u32 lane) {
    mbarrier target{state, op.space, state[op.sources[0]].at(lane), lane};
    const u64 value = state[op.sources[1]].at(lane);
    const auto bytes = static_cast<s64>(state[op.sources[2]].at(lane));
    const auto give = [&](u64 result) { state[op.results[0]].set(lane, result); };
    if (bytes != 0) target.expect_bytes(bytes);
    switch (static_cast<mbarrier_step>(op.immediate)) {
      case mbarrier_step::init: return target.initialise(value);
      case mbarrier_step::inval: return target.invalidate();
      case mbarrier_step::expect_tx: return target.expect_bytes(static_cast<s64>(value));
      case mbarrier_step::complete_tx: return target.expect_bytes(-static_cast<s64>(value));
      case mbarrier_step::arrive: return give(target.arrive(value));
      case mbarrier_step::arrive_drop: return give(target.arrive(value, true));
      case mbarrier_step::test_token: return give(target.has_passed(mbarrier::parity_in(value)));
      case mbarrier_step::test_parity: return give(target.has_passed(value % 2));
    }
  });
}

void lower_mbarrier(builder& out, instruction_reader& in) {
  using enum mbarrier_step;
  if (!in.take("b64")) in.unsupported();
  if (in.take("pending_count")) {
    const auto operands = in.operands(2);
    out.apply(out.destination(operands[0], width::narrow), "#pending_count",
              {out.source(operands[1], width::wide)});
    return;
  }
  in.take_any({"relaxed", "acquire", "release"});
  in.take_any({"cta", "cluster"});
  const memory_space space = take_space(in);
  const auto emit = [&](mbarrier_step step, const ptx::operand& where,
                        std::initializer_list<slot> results, slot value, slot bytes = slot::zero) {
    const address_operand address = out.address(where, space);
    operation& op = out.emit(step_mbarrier, results, {out.value_of(address), value, bytes});
    op.space = address.space;
    op.immediate = static_cast<u8>(step);
  };
  if (const std::string_view name = in.take_any({"arrive", "arrive_drop"}); !name.empty()) {
    in.take("noComplete");
    const bool expects = in.take("expect_tx");
    const auto operands = in.operands(expects ? 3 : 2, 3);
    const slot one = out.constant(1, width::narrow);
    const slot given = operands.size() == 3 ? out.source(operands[2], width::narrow) : one;
    return emit(name == "arrive" ? arrive : arrive_drop, operands[1],
                {out.destination(operands[0], width::wide)}, expects ? one : given,
                expects ? given : slot::zero);
  }
  if (const std::string_view name = in.take_any({"test_wait", "try_wait"}); !name.empty()) {
    const bool parity = in.take("parity");
    const auto operands = in.operands(3, name == "try_wait" ? 4 : 3);
    return emit(parity ? test_parity : test_token, operands[1],
                {out.destination(operands[0], width::narrow)},
                out.source(operands[2], parity ? width::narrow : width::wide));
  }
  if (in.take("inval")) return emit(inval, in.operands(1)[0], {}, slot::zero);
  for (const auto& [name, step] :
       {std::pair{"init", init}, {"expect_tx", expect_tx}, {"complete_tx", complete_tx}}) {
    if (in.take(name))
      return emit(step, in.operands(2)[0], {}, out.source(in.operands(2)[1], width::narrow));
  }
  in.unsupported();
}

}  // namespace

bool take_async_completion(instruction_reader& in) {
  if (!in.take("mbarrier::complete_tx::bytes")) return false;
  if (!in.take("async")) in.unsupported();
  return true;
}

void emit_bytes_complete(builder& out, const address_operand& barrier, u32 bytes) {
  operation& op =
      out.emit(step_mbarrier, {}, {out.value_of(barrier), out.constant(bytes, width::narrow)});
  op.space = barrier.space;
  op.immediate = static_cast<u8>(mbarrier_step::complete_tx);
}

mbarrier::mbarrier(block& state, memory_space space, u64 address, u32 lane)
    : state_{state},
      host_{state.memory.locate({space, access_kind::update, 8}, address, lane)},
      lane_{lane} {}

u64 mbarrier::parity_in(u64 token) {
  return token >> 61 & 1;
}

u64 mbarrier::pending_in(u64 token) {
  return token % mbarrier_limit;
}

u64 mbarrier::word() const {
  u64 bits = 0;
  std::memcpy(&bits, host_, sizeof bits);
  return bits;
}

mbarrier::counts mbarrier::load() const {
  const u64 bits = word();
  if (bits >> 62 != mbarrier_mark)
    throw lane_fault{fault_kind::illegal_instruction, lane_, "this mbarrier is not initialised"};
  return {static_cast<s64>(pending_in(bits)), static_cast<s64>(bits >> 20) % mbarrier_limit,
          static_cast<s64>(bits >> 40) % (2 * mbarrier_limit) - mbarrier_limit, parity_in(bits)};
}

void mbarrier::store(counts next) {
  if (next.pending < 0 || next.expected < 0) {
    throw lane_fault{fault_kind::illegal_instruction, lane_,
                     "more arrivals than this mbarrier expects"};
  }
  if (next.pending >= mbarrier_limit || std::abs(next.bytes) >= mbarrier_limit)
    throw lane_fault{fault_kind::illegal_instruction, lane_,
                     "a count of this mbarrier reaches 2^20"};
  if (next.pending == 0 && next.bytes == 0)
    next = {next.expected, next.expected, 0, next.parity ^ 1};
  const u64 bits =
      mbarrier_mark << 62 | next.parity << 61 |
      static_cast<u64>((next.bytes + mbarrier_limit) << 40 | next.expected << 20 | next.pending);
  std::memcpy(host_, &bits, sizeof bits);
  state_.stalls.note_hope();
}

void mbarrier::initialise(u64 count) {
  if (count == 0)
    throw lane_fault{fault_kind::illegal_instruction, lane_, "an mbarrier must expect an arrival"};
  while (state_.copies.keep_promise(host_)) continue;
  store({static_cast<s64>(count), static_cast<s64>(count)});
}

void mbarrier::invalidate() {
  std::memset(host_, 0, sizeof(u64));
}

u64 mbarrier::arrive(u64 count, bool drop) {
  const u64 token = word();
  counts next = load();
  next.pending -= static_cast<s64>(count);
  if (drop) next.expected -= static_cast<s64>(count);
  store(next);
  return token;
}

void mbarrier::expect_arrival() {
  counts next = load();
  ++next.pending;
  store(next);
}

void mbarrier::expect_bytes(s64 bytes) {
  counts next = load();
  next.bytes += bytes;
  store(next);
}

bool mbarrier::has_passed(u64 parity) {
  while (load().parity == parity) {
    const std::optional<u32> bytes = state_.copies.keep_promise(host_);
    if (!bytes) {
      state_.spins.observe(reinterpret_cast<std::uintptr_t>(host_), word());
      state_.stalls.note_failed_wait(state_.lanes, lane_);
      return false;
    }
    if (*bytes == 0) {
      arrive(1);
    } else {
      expect_bytes(-s64{*bytes});
    }
  }
  return true;
}

void add_mbarrier_instructions(instruction_table& t) {
  t.add("mbarrier", lower_mbarrier);
  t.add("#pending_count", "",
        scalar([](u64 token) { return static_cast<u32>(mbarrier::pending_in(token)); }));
}

}  // namespace gantry::emulator
