#include <gantry/ptx/inspect.hpp>

#include <gtest/gtest.h>

#include <bitset>
#include <random>

#include <gantry/error.hpp>

namespace gantry::ptx {
namespace {

const std::string one_line_header = ".version 8.0 .target sm_90a .address_size 64 ";

/// The body starts on line 1.
std::string with_registers(const std::string& body) {
  return one_line_header +
         ".entry k() { .reg .b32 %r<100000>; .reg .b64 %d<9>; .reg .b16 %h<9>; .reg .pred %p<9>;" +
         body + "}";
}

std::string peak_text(const pressure_peak& peak) {
  return std::to_string(peak.count) + " at " + std::to_string(peak.line);
}

std::string set_register(int i) {
  return "mov.b32 %r" + std::to_string(i) + ", 1;";
}

std::string use_register(int i) {
  return "nanosleep.u32 %r" + std::to_string(i) + ";";
}

std::string holding(int count, const std::string& between = "\n") {
  std::string body;
  for (int i = 0; i < count; ++i) body += set_register(i);
  body += between;
  for (int i = 0; i < count; ++i) body += use_register(i);
  return body;
}

#define SET(name) "mov.b32 " name ", 1;"
#define USE(name) "nanosleep.u32 " name ";"

TEST(Pressure, FollowsControlFlowAndScopes) {
  // clang-format off
  constexpr std::pair<const char*, const char*> cases[] = {
      {"", "0 at 0"},
      {SET("%r0") "\n" SET("%r1") "\n add.u32 %r2, %r0, %r1;" USE("%r2"), "2 at 2"},
      {SET("%r0") USE("%r0") "\n" SET("%r1") USE("%r1"), "1 at 1"},
      // A result that nothing reads, and a write that kills or does not.
      {SET("%r0") "\n" SET("%r1") SET("%r2") USE("%r0"), "2 at 2"},
      {SET("%r0") "\n" SET("%r1") SET("%r0") USE("%r0"), "1 at 1"},
      {SET("%r0") "\n" SET("%r1") "@%p0 " SET("%r0") USE("%r0"), "2 at 2"},
      // Nothing is held before its first write, nor outside a guard that covers all its uses.
      {SET("%r1") "bra on; on: @%p0 " SET("%r0") USE("%r0"), "1 at 1"},
      {"again:" SET("%r1") "@%p0 " SET("%r0") "@%p0 " USE("%r0") "bra again;", "1 at 1"},
      {"again:\n" SET("%r1") "\n@%p0 " SET("%r0") "not.pred %p0, %p0; @%p0 " USE("%r0") "bra again;", "2 at 2"},
      {SET("%r0") "again:" USE("%r0") "\n" SET("%r1") "@%p0 bra again;", "2 at 2"},
      {SET("%r0") "@%p0 bra on;\n" SET("%r1") "ret; on:" USE("%r0"), "1 at 1"},
      {SET("%r0") "@%p0 bra on;\n" SET("%r1") "@%p1 ret; on:" USE("%r0"), "2 at 2"},
      {SET("%r0") "\n" SET("%r1") "ways: .branchtargets a, b; brx.idx %r1, ways; a: ret; b:" USE("%r0"), "2 at 2"},
      {SET("%r0") "{ .reg .b32 %r0;\n" SET("%r0") USE("%r0") "}" USE("%r0"), "2 at 2"},
      {SET("%r5") "{ .reg .b32 %r<2>;\n" SET("%r5") "}" USE("%r5"), "1 at 1"},
      {SET("%r0") "\n" SET("%r1") "{ bra a; a: ret; } a:" USE("%r0"), "1 at 1"},
      {".reg .b32 %many<2000000000>;" SET("%many1999999999"), "1 at 1"},
      {".reg .v4 .b32 %v; ld.global.v4.b32 %v, [%d0];" USE("%v.y"), "4 at 1"},
      {".reg .v2 .b32 %v;" SET("%v.x") "\n" SET("%v.g") "\n st.global.v2.b32 [%d0], %v;", "2 at 2"},
      {SET("%r0") "\n" SET("%r1") "bar.sync %r0;", "2 at 2"},
      {SET("%r0") "\n shfl.sync.up.b32 %r1|%p0, %r0, 1, 0, -1;" USE("%r0"), "2 at 2"},
  };
  // clang-format on
  for (const auto& [body, expected] : cases) {
    EXPECT_EQ(peak_text(inspect(with_registers(body)).kernels.at(0).pressure.total), expected)
        << body;
  }
}

TEST(Pressure, GivesEachClassItsOwnPeak) {
  const std::vector<register_pressure> all = measure_pressure(one_line_header + R"(
      .func (.reg .b32 %out) f(.reg .b64 %in) { .reg .b16 %h<2>; .reg .pred %p<2>; .reg .b64 %d;
        mov.b32 %out, 0;
        ld.global.v2.b16 {%h0, %h1}, [%in];
        setp.eq.b16 %p0|%p1, %h0, %h1;
        selp.b64 %d, 1, 2, %p0;
        @%p1 st.global.b64 [%in], %d;
      })");
  ASSERT_EQ(all.size(), 1U);
  EXPECT_EQ(all[0].function, "f");
  EXPECT_EQ(peak_text(all[0].bits32), "1 at 3");
  EXPECT_EQ(peak_text(all[0].bits16), "2 at 4");
  EXPECT_EQ(peak_text(all[0].predicates), "2 at 5");
  EXPECT_EQ(peak_text(all[0].bits64), "2 at 6");
  EXPECT_EQ(peak_text(all[0].total), "5 at 4");
  EXPECT_THROW(static_cast<void>(measure_pressure("nonsense")), error);
}

TEST(Pressure, AgreesWithTheTextbookMethodOnRandomGraphs) {
  constexpr int registers = 150, lines = 300;
  using register_set = std::bitset<registers>;
  for (unsigned seed = 0; seed < 20; ++seed) {
    std::mt19937 random{seed};
    const auto below = [&](int bound) { return static_cast<int>(random() % bound); };
    std::vector<register_set> reads(lines), writes(lines), live(lines + 1), written(lines + 1);
    std::vector<int> jumps(lines);
    std::string body;
    for (int i = 0; i < lines; ++i) {
      const int from = below(registers), to = below(registers);
      jumps[i] = below(8) == 0 ? std::clamp(i + below(60) - 25, 0, lines - 1) : i + 1;
      body += "L" + std::to_string(i) + ": ";
      if (jumps[i] != i + 1) {
        body += "@%p0 bra L" + std::to_string(jumps[i]) + ";\n";
        continue;
      }
      body += "mov.b32 %r" + std::to_string(to) + ", %r" + std::to_string(from) + ";\n";
      reads[i].set(from);
      writes[i].set(to);
    }
    for (bool changed = true; changed;) {
      const auto before = std::pair{live, written};
      for (int i = lines; i-- > 0;)
        live[i] = reads[i] | ((live[i + 1] | live[jumps[i]]) & ~writes[i]);
      for (int i = 0; i < lines; ++i) {
        for (const int next : {i + 1, jumps[i]}) written[next] |= written[i] | writes[i];
      }
      changed = before != std::pair{live, written};
    }
    pressure_peak expected;
    for (int i = 0; i < lines; ++i) {
      const auto count = (writes[i] | (written[i] & (live[i + 1] | live[jumps[i]]))).count();
      if (count > expected.count) expected = {static_cast<unsigned>(count), i + 1U};
    }
    EXPECT_EQ(peak_text(measure_pressure(with_registers(body)).at(0).total), peak_text(expected))
        << "seed " << seed;
  }
}

TEST(Pressure, HandlesThousandsOfRegistersAcrossThousandsOfBlocks) {
  std::string branches;
  for (int i = 0; i < 5000; ++i) {
    branches += "@%p0 bra L" + std::to_string(i) + "; L" + std::to_string(i) + ":\n";
  }
  EXPECT_EQ(peak_text(measure_pressure(with_registers(holding(5000, branches))).at(0).total),
            "5000 at 1");
}

TEST(Pressure, WarnsNearTheLimit) {
  EXPECT_TRUE(inspect(with_registers(holding(223))).diagnostics.empty());
  for (const auto& [count, words] :
       {std::pair{224, "224 registers live here, near the limit of 255"},
        {256, "256 registers live here, over the limit of 255"}}) {
    const report found = inspect(with_registers("\n" + holding(count)));
    ASSERT_EQ(found.diagnostics.size(), 1U);
    EXPECT_FALSE(found.has_errors());
    EXPECT_EQ(found.diagnostics[0].line, 2U);
    EXPECT_NE(found.diagnostics[0].message.find(words), std::string::npos);
    EXPECT_EQ(found.kernels[0].registers, std::min(count, 255));
  }
}

TEST(Occupancy, MeetsEachLimit) {
  using enum occupancy_limit;
  struct occupancy_case {
    const char* target;
    block_needs block;
    unsigned blocks;
    occupancy_limit cause;
  };
  for (const occupancy_case& each : {occupancy_case{"sm_75", {256, 32}, 4, warps},
                                     {"sm_86", {1024, 32}, 1, warps},
                                     {"sm_90", {1025, 32}, 0, warps},
                                     {"sm_89", {32, 32}, 24, blocks},
                                     {"sm_80", {256, 33}, 6, registers},
                                     {"sm_80", {32, 168}, 12, registers},
                                     {"sm_80", {1024, 65}, 0, registers},
                                     {"sm_80", {32, 256}, 0, registers},
                                     {"sm_75", {64, 32, 32768}, 2, shared_memory},
                                     {"sm_75", {64, 32, 32769}, 1, shared_memory},
                                     {"sm_120", {64, 32, 51200}, 1, shared_memory},
                                     {"sm_90a", {64, 32, 227 << 10}, 1, shared_memory},
                                     {"sm_90a", {64, 32, (227 << 10) + 1}, 0, shared_memory},
                                     {"sm_90", {64, 32, ~0ULL}, 0, shared_memory},
                                     {"sm_90", {64, 32, 0, 16}, 4, barriers}}) {
    const occupancy found = estimate_occupancy(parse_target(each.target), each.block);
    EXPECT_EQ(std::pair(found.blocks, found.limited_by), std::pair(each.blocks, each.cause))
        << each.target << " " << each.block.threads << " " << each.block.registers;
  }
  EXPECT_EQ(estimate_occupancy(parse_target("sm_80"), {256, 33}).fraction, 0.75);
  EXPECT_THROW(static_cast<void>(estimate_occupancy(parse_target("sm_80"), {})), error);
  for (const target& each : known_targets()) {
    if (each.architecture >= 75) {
      EXPECT_GT(estimate_occupancy(each, {128}).blocks, 0U) << each.name;
    } else {
      EXPECT_THROW(static_cast<void>(estimate_occupancy(each, {128})), error);
    }
  }
}

TEST(Inspect, CountsWhatAKernelReachesAndHeedsItsDirectives) {
  const report found = inspect(one_line_header + R"(
      .shared .align 8 .b8 used[100];
      .shared .b8 unused[1000];
      .extern .shared .b8 dynamic[];
      .func f() { .reg .b32 %r<100>; mov.u32 %r0, used; call f;)" +
                               holding(100) + R"(}
      .entry free(.param .u8 a, .param .align 8 .b8 b[12], .param .f32 c) {
        .shared .align 4 .b8 own[3]; st.shared.u8 [own], 1; st.shared.u8 [dynamic], 1; call f; }
      .entry bounded() .maxntid 16, 10 .minnctapersm 5 { call f; }
      .entry exact() .reqntid 96 .maxnreg 40 { bar.sync 7; call f; })");
  ASSERT_EQ(found.kernels.size(), 3U);
  EXPECT_EQ(found.device_functions.at(0).total.count, 100U);
  const kernel_report& first = found.kernels[0];
  EXPECT_EQ(first.parameters.at(1).type, "b8[12]");
  EXPECT_EQ(first.parameters.at(1).offset, 8U);
  EXPECT_EQ(first.parameters.at(2).offset, 20U);
  EXPECT_EQ(first.shared_bytes, 103U);
  EXPECT_EQ(first.registers, 100U);
  EXPECT_EQ(first.occupancy.back().threads, 1024U);
  EXPECT_EQ(first.occupancy.back().blocks, 0U);
  EXPECT_EQ(found.kernels[1].registers, 72U);
  EXPECT_EQ(found.kernels[1].occupancy.back().threads, 160U);
  EXPECT_EQ(found.kernels[1].occupancy.back().blocks, 5U);
  EXPECT_EQ(found.kernels[2].registers, 40U);
  ASSERT_EQ(found.kernels[2].occupancy.size(), 1U);
  EXPECT_EQ(found.kernels[2].occupancy[0].limited_by, occupancy_limit::barriers);
}

TEST(Inspect, SurvivesCodeThatParsesButMakesNoSense) {
  const std::vector<std::string> opcodes{
      "ld.global.b32", "st.shared.b32", "ld.global.v2.b32", "st.shared.v2.b32", "bra",  "brx.idx",
      "mov.u32",       "add.s32",       "mad.lo.s32",       "bar.red",          "call", "ret"};
  const std::vector<std::string> operands{"%r0", "%r0",   "[%d0]", "[%r0+4]", "{%r0, %r1}", "{}",
                                          "[4]", "[{}]",  "a",     "[s]",     "s",          "ways",
                                          "%v",  "%r0.b", "7",     "[%v]",    "%r0|%r1",    "%zz"};
  std::mt19937 random{1};
  for (int round = 0; round < 300; ++round) {
    std::string body = ".reg .v2 .b32 %v; .shared .b32 s; ways: .branchtargets a, ways, none; a:";
    for (int line = 0; line < 8; ++line) {
      if (line % 3 == 0)
        body += line == 3 ? "st.shared.b32 [%r1], %r0;" : "ld.global.b32 %r0, [%d0];";
      body += (random() % 4 == 0 ? "@%zz " : "") + opcodes[random() % opcodes.size()];
      for (auto i = random() % 4; i > 0; --i) {
        body += " " + operands[random() % operands.size()] + (i > 1 ? "," : "");
      }
      body += ";";
    }
    EXPECT_EQ(inspect(with_registers(body)).kernels.size(), 1U) << body;
  }
}

#undef SET
#undef USE

}  // namespace
}  // namespace gantry::ptx
