// Single instructions at their edges, with answers worked out from the PTX ISA, and bad programs.

#include <cfenv>

#include "emulator/engine/instructions/print_format.hpp"
#include "tests/emulator/engine/snippet.hpp"

namespace gantry::emulator {
namespace {

TEST(instructions, integers) {
  check({
      {"mul.hi.s32 %r0, -2, 3;", 0xFFFF'FFFF},
      {"mul.hi.u64 %d0, -1, -1;", 0xFFFF'FFFF'FFFF'FFFE},
      {"mul.wide.s16 %r0, -2, 300;", 0xFFFF'FDA8},
      {"mad.wide.u32 %d0, -1, 2, 5;", 0x2'0000'0003},
      {"mul24.lo.s32 %r0, 0xFFFFFF, 2;", 0xFFFF'FFFE},
      {"add.sat.s32 %r0, 0x7FFFFFFF, 1;", 0x7FFF'FFFF},
      {"div.s32 %r0, 0x80000000, -1;", 0x8000'0000},
      {"div.u32 %r0, 1, 0;", 0xFFFF'FFFF},
      {"rem.s32 %r0, -7, 2;", 0xFFFF'FFFF},
      {"sad.s32 %r0, -3, 4, 10;", 17},
      {"dp4a.s32.u32 %r0, 0xFF02, 0x0304, 1;", 6},
      {"dp2a.hi.s32.s32 %r0, 0xFFFF0002, 0x03040000, 1;", 6},
      {"add.cc.u32 %r1, -1, 1; addc.cc.u32 %r1, -1, 0; addc.u32 %r0, 5, 0;", 6},
      {"sub.cc.u64 %d1, 0, 1; subc.u64 %d0, 5, 1;", 3},
      {"sub.cc.u32 %r1, 5, 3; addc.u32 %r0, 0, 0;", 1},
      {"sub.cc.u32 %r1, 3, 5; addc.u32 %r0, 0, 0;", 0},
      {"mad.lo.cc.u32 %r1, -1, 1, 1; madc.hi.u32 %r0, -1, 4, 10;", 14},
  });
}

TEST(instructions, bits) {
  check({
      {"shl.b32 %r0, 1, 32;", 0},
      {"shr.s32 %r0, -8, 99;", 0xFFFF'FFFF},
      {"add.u16 %h0, 0xFFFF, 3; shr.u16 %h0, %h0, 1; cvt.u32.u16 %r0, %h0;", 1},
      {"shf.l.wrap.b32 %r0, 0x80000000, 1, 33;", 3},
      {"shf.r.clamp.b32 %r0, 1, 7, 40;", 7},
      {"bfe.s32 %r0, 0xA0, 4, 4;", 0xFFFF'FFFA},
      {"bfe.u32 %r0, 0xF0000000, 28, 16;", 15},
      {"bfi.b32 %r0, 0x15, 0xFFFF, 4, 4;", 0xFF5F},
      {"bfind.s32 %r0, -5;", 2},
      {"bfind.u32 %r0, 0;", 0xFFFF'FFFF},
      {"bfind.shiftamt.u32 %r0, 4;", 29},
      {"bmsk.clamp.b32 %r0, 4, 40;", 0xFFFF'FFF0},
      {"bmsk.wrap.b32 %r0, 33, 2;", 6},
      {"fns.b32 %r0, 0xAA, 3, 2;", 5},
      {"fns.b32 %r0, 0xAA, 2, -2;", 0xFFFF'FFFF},
      {"clz.b64 %r0, 1;", 63},
      {"popc.b64 %r0, -1;", 64},
      {"brev.b32 %r0, 6;", 0x6000'0000},
      {"prmt.b32 %r0, 0x04030281, 0x08070605, 0x8740;", 0xFF08'0581},
      {"lop3.b32 %r0, 0xF0, 0xCC, 0xAA, 0x1E;", 0x1E},
      {"mov.b32 %r1, 1; mov.b32 %r2, 2; mov.b64 %d0, {%r1, %r2};", 0x2'0000'0001},
      {"mov.b32 %r1, 0x10002; mov.b32 {%h0, %h1}, %r1; mov.b32 %r0, {%h1, %h0};", 0x2'0001},
  });
}

TEST(instructions, packed_integers_and_modes) {
  check({
      {"add.u16x2 %r0, 0x1FFFF, 0x10002;", 0x2'0001},
      {"min.s16x2 %r0, 0x8000FFFF, 0x00010001;", 0x8000'FFFF},
      {"max.relu.s16x2 %r0, 0xFFFE0003, 0xFFFF0001;", 3},
      {"min.relu.s32 %r0, -1, 5;", 0},
      {"mad24.hi.sat.s32 %r0, 0x7FFFFF, 0x7FFFFF, 0x7FFFFFFF;", 0x7FFF'FFFF},
      {"szext.wrap.s32 %r0, 0x18, 36;", 0xFFFF'FFF8},
      {"szext.clamp.u32 %r0, -1, 36;", 0xFFFF'FFFF},
      {"szext.clamp.s32 %r0, -1, 0;", 0},
      {"prmt.b32.f4e %r0, 0x03020100, 0x07060504, 7;", 0x0605'0403},
      {"prmt.b32.b4e %r0, 0x03020100, 0x07060504, 1;", 0x0607'0001},
      {"prmt.b32.rc8 %r0, 0x03020100, 0, 2;", 0x0202'0202},
      {"prmt.b32.ecl %r0, 0x03020100, 0, 1;", 0x0302'0101},
      {"prmt.b32.ecr %r0, 0x03020100, 0, 2;", 0x0202'0100},
      {"prmt.b32.rc16 %r0, 0x03020100, 0, 3;", 0x0302'0302},
      {"lop3.or.b32 _|%p0, 1, 2, 4, 0xFE, 0; selp.u32 %r0, 7, 8, %p0;", 7},
      {"max.abs.f32 %r0, 1.0, -4.0, 2.0;", 0x4080'0000},
      {"min.xorsign.abs.f32 %r0, 1.0, -4.0;", 0xBF80'0000},
      {"rcp.approx.ftz.f64 %d0, 0d000FFFFFFFFFFFFF;", 0x7FF0'0000'0000'0000},
      {"add.f32.rp %r0, 1.0, 1e-20;", 0x3F80'0001},
  });
}

TEST(instructions, video) {
  const auto video = [](const char* body) {
    return evaluate(std::string{"mov.b32 %r1, 0x80FF0203; mov.b32 %r2, 0x7F020105;"} + body);
  };
  EXPECT_EQ(video("vadd.s32.s32.u32 %r0, %r1.b2, %r2.h0;"), 0x104U);
  EXPECT_EQ(video("vadd.u32.u32.u32.sat %r0.b1, %r1.b2, %r2.b0, %r2;"), 0x7F02'FF05U);
  EXPECT_EQ(video("vabsdiff.s32.s32.s32.sat.min %r0, %r1, %r2, 9;"), 9U);
  EXPECT_EQ(video("vshl.u32.u32.u32.wrap.add %r0, %r1.b0, 33, 1;"), 7U);
  EXPECT_EQ(video("vshr.s32.s32.u32.clamp %r0, %r1, 99;"), 0xFFFF'FFFFU);
  EXPECT_EQ(video("vmad.u32.u32.u32.po.shr7 %r0, %r1.b2, %r2.b2, 1;"), 4U);
  EXPECT_EQ(video("vset.s32.u32.lt %r0, %r1, %r2;"), 1U);
  EXPECT_EQ(video("vadd4.u32.u32.u32.sat %r0, %r1, %r2, 0;"), 0xFFFF'0308U);
  EXPECT_EQ(video("vabsdiff4.u32.u32.u32.add %r0, %r1, %r2, 1;"), 258U);
  EXPECT_EQ(video("vavrg4.s32.s32.s32 %r0.b31, %r1, %r2, %r2;"), 0xFF02'0205U);
  EXPECT_EQ(video("vmax2.s32.s32.s32 %r0, %r1.h01, %r2.h22, 0;"), 0x0203'0105U);
  EXPECT_EQ(video("vset2.u32.u32.gt %r0, %r1, %r2, 0;"), 0x1'0001U);
  EXPECT_THROW(video("vadd2.u32.u32.u32 %r0, %r1.h40, %r2, 0;"), load_error);
}

TEST(instructions, vector_and_128_bit_registers) {
  const auto wide = [](const char* body) {
    return evaluate(std::string{".reg .v4 .b32 v; .reg .b128 q<3>; ld.global.b128 q0, [g];"} + body,
                    ".global .align 32 .u32 g[8] = {1, 2, 3, 4, 5, 6, 7, 8};");
  };
  EXPECT_EQ(wide("ld.v4.u32 v, [g]; mov.v4.u32 v, {v.w, v.z, v.g, v.r}; mov.b64 %d0, {v.x, v.w};"),
            0x1'0000'0004U);
  EXPECT_EQ(wide("mov.b128 {_, %d0}, q0;"), 0x4'0000'0003U);
  EXPECT_EQ(wide("mov.b128 v, q0; mov.b128 q1, {v.y, v.z, 0, 0}; mov.b128 {%d0, _}, q1;"),
            0x3'0000'0002U);
  EXPECT_EQ(wide("st.release.gpu.b128 [g+16], q0; ld.u32 %r0, [g+28];"), 4U);
  EXPECT_EQ(wide("mov.b128 q1, {9, 9}; atom.cas.b128 q2, [g], q1, q1; ld.u32 %r0, [g+8];"), 3U);
  EXPECT_EQ(wide("mov.b128 q1, {9, 9}; atom.cas.b128 q2, [g], q0, q1; ld.u32 %r0, [g+8];"), 9U);
  EXPECT_EQ(wide("atom.exch.b128 q0, [g+16], q0; mov.b128 {%d0, _}, q0;"), 0x6'0000'0005U);
  EXPECT_EQ(wide("ld.global.v8.u32 {_, _, _, _, _, _, %r0, _}, [g];"), 7U);
  EXPECT_THROW(wide("ld.global.v8.u16 {_, _, _, _, _, _, %r0, _}, [g+8];"), std::runtime_error);
  EXPECT_EQ(wide("red.global.add.v2.f32 [g], {1.0, 2.0}; mov.f32 %r1, 3.0; "
                 "atom.global.add.v2.f32 {%r1, %r2}, [g], {%r1, %r1}; ld.u32 %r0, [g+4];"),
            0x40A0'0000U);
  EXPECT_THROW(wide("add.u32 %r0, v, 1;"), load_error);
}

TEST(instructions, hints_change_nothing) {
  EXPECT_EQ(evaluate("createpolicy.fractional.L2::evict_last.L2::evict_unchanged.b64 %d1, 0.5;"
                     "prefetchu.L1 [g]; applypriority.global.L2::evict_normal [g], 128;"
                     "fence.proxy.async.shared::cta; griddepcontrol.wait;"
                     "ld.global.L2::cache_hint.u32 %r0, [g], %d1;",
                     ".global .u32 g = 7;"),
            7U);
}

TEST(instructions, floats) {
  check({
      {"add.rp.f32 %r0, 1.0, 1e-20;", 0x3F80'0001},
      {"sub.rz.f32 %r0, 1.0, 1e-20;", 0x3F7F'FFFF},
      {"div.rm.f32 %r0, 1.0, 3.0;", 0x3EAA'AAAA},
      {"fma.rp.f64 %d0, 1e-200, 1e-200, 1.0;", 0x3FF0'0000'0000'0001},
      {"add.f32 %r0, 0f00000001, 0f00000001;", 2},
      {"add.ftz.f32 %r0, 0f00000001, 0f00000001;", 0},
      {"mul.ftz.f32 %r0, 0f80800000, 0.5;", 0x8000'0000},
      {"add.sat.f32 %r0, 0.75, 0.75;", 0x3F80'0000},
      {"mul.sat.f32 %r0, 0f7FC00000, 1.0;", 0},
      {"min.f32 %r0, 0f7FC00000, 2.0;", 0x4000'0000},
      {"min.f32 %r0, 0.0, -0.0;", 0x8000'0000},
      {"max.f32 %r0, -0.0, 0.0;", 0},
      {"copysign.f32 %r0, -1.0, 2.0;", 0xC000'0000},
      {"ex2.approx.ftz.f32 %r0, 3.0;", 0x4100'0000},
  });
}

TEST(instructions, conversions) {
  check({
      {"cvt.rni.s32.f32 %r0, 2.5;", 2},
      {"cvt.rmi.s32.f32 %r0, -2.5;", 0xFFFF'FFFD},
      {"cvt.rzi.u32.f32 %r0, -1.0;", 0},
      {"cvt.rzi.s32.f32 %r0, 1e20;", 0x7FFF'FFFF},
      {"cvt.rzi.s32.f32 %r0, 0f7FC00000;", 0},
      {"cvt.rzi.s64.f32 %d0, 0f7FC00000;", 0x8000'0000'0000'0000},
      {"cvt.rzi.s8.f32 %r0, -300.0;", 0xFFFF'FF80},
      {"cvt.rz.f32.u32 %r0, -1;", 0x4F7F'FFFF},
      {"cvt.rp.f32.u64 %r0, 0x8000000000000001;", 0x5F00'0001},
      {"cvt.rm.f32.f64 %r0, 0.1;", 0x3DCC'CCCC},
      {"cvt.sat.u8.s32 %r0, -5;", 0},
      {"cvt.sat.s16.u64 %r0, -5;", 0x7FFF},
      {"cvt.sat.u64.s32 %d0, 7;", 7},
      {"mov.b64 %d1, 0x180; cvt.s64.s8 %d0, %d1;", 0xFFFF'FFFF'FFFF'FF80},
      {"cvt.u64.s32 %d0, -1;", 0xFFFF'FFFF'FFFF'FFFF},
  });
}

TEST(instructions, predicates_and_branches) {
  check({
      {"set.ne.u32.f32 %r0, 0f7FC00000, 1.0;", 0},
      {"set.neu.f32.f32 %r0, 0f7FC00000, 1.0;", 0x3F80'0000},
      {"setp.eq.u32 %p0, 1, 2; setp.lo.and.u32 %p0|%p1, -1, 1, !%p0; selp.u32 %r0, 7, 8, %p1;", 7},
      {"setp.eq.u32 %p0, 1, 1; mov.u32 %r0, 1; @!%p0 mov.u32 %r0, 2; @%p0 add.u32 %r0, %r0, 4;", 5},
      {"slct.u32.f32 %r0, 1, 2, -0.0;", 1},
      {"mov.u32 %r0, 1; { .reg .b32 %r0; mov.u32 %r0, 2; bra l; l: } { bra l; l: }", 1},
      {"mov.u32 %r0, 1; t: .branchtargets a, b; brx.idx %r0, t; a: mov.u32 %r0, 9; b:", 1},
  });
}

TEST(instructions, memory) {
  check({
      {".local .b8 x[4]; st.local.u8 [x+1], 0xFE; ld.local.s8 %d0, [x+1];", 0xFFFF'FFFF'FFFF'FFFE},
      {".shared .b32 x; st.shared.u32 [x], 5; cvta.shared.u64 %d1, x; ld.u32 %r0, [%d1];", 5},
      {".shared .b32 x; cvta.shared.u64 %d1, x; isspacep.global %p0, %d1; selp.u32 %r0, 1, 2, %p0;",
       2},
      {".shared .b32 x; st.shared.u32 [x], 6; red.shared.and.b32 [x], 3; atom.shared.cas.b32 %r0, "
       "[x], 2, 9;",
       2},
  });
  EXPECT_EQ(evaluate("ld.const.u32 %r0, [m+8];", ".const .u32 m[2][2] = {{1}, {3, 4}};"), 3U);
}

TEST(instructions, registers_pass_to_and_from_functions) {
  EXPECT_EQ(evaluate("mov.u32 %r1, 20; call (%r0), f, (%r1);",
                     ".func (.reg .b32 y) f(.reg .b32 x) { add.u32 y, x, 1; ret; }"),
            21U);
}

TEST(instructions, vector_registers_pass_to_and_from_functions) {
  EXPECT_EQ(evaluate(".reg .v2 .b32 v; mov.v2.b32 v, {1, 2}; call (v), f, (v); mov.b64 %d0, v;",
                     ".func (.reg .v2 .b32 y) f(.reg .v2 .b32 x) { mov.v2.b32 y, {x.y, x.x}; }"),
            0x1'0000'0002U);
}

TEST(instructions, constant_memory_is_not_global_memory) {
  for (const auto& [address, expected] :
       {std::pair{"c+7", 1U}, {"c+8", 2U}, {"g", 2U}, {"own", 1U}}) {
    EXPECT_EQ(evaluate(std::string{".const .b32 own; mov.u64 %d1, "} + address +
                           "; isspacep.const %p0, %d1; isspacep.global %p1, %d1;"
                           "selp.u32 %r0, 1, 0, %p0; @%p1 add.u32 %r0, %r0, 2;",
                       ".const .b64 c; .global .b64 g;"),
              expected)
        << address;
  }
}

TEST(instructions, alloca_outlives_calls_until_the_stack_is_restored) {
  const char* scribble =
      ".func f() { .local .align 16 .b32 x[8]; st.local.v4.u32 [x], {9, 9, 9, 9}; }";
  EXPECT_EQ(evaluate("alloca.u64 %d1, 16; st.local.u32 [%d1], 5; call f; ld.local.u32 %r0, [%d1];",
                     scribble),
            5U);
  EXPECT_EQ(evaluate("stacksave.u64 %d1; alloca.u64 %d2, 300000; stackrestore.u64 %d1;"
                     "alloca.u64 %d0, 300000; sub.u64 %d0, %d0, %d2;"),
            0U);
}

TEST(print_format, gives_the_host_only_what_it_has_checked) {
  const auto format = [](std::string_view text, std::vector<u64> values) {
    std::size_t used = 0;
    std::string result = format_print(
        text, {[&](u32 bytes) { return values.at(used++) & ~u64{0} >> (64 - 8 * bytes); },
               [](u64, std::size_t longest) { return std::string{"a%sb"}.substr(0, longest); }});
    EXPECT_EQ(used, values.size()) << text;
    return result;
  };
  EXPECT_EQ(format("%d %hhi %lld %#06x %hu", {~u64{0}, 0x180, u64{1} << 40, 255, 0x10001}),
            "-1 -128 1099511627776 0x00ff 1");
  EXPECT_EQ(format("%+.2f|%*g|%-3c|", {to_cell(1.0), 5, to_cell(0.5), 'x'}), "+1.00|  0.5|x  |");
  EXPECT_EQ(format("%s %5.2s %s %p 100%%", {8, 8, 0, 32}), "a%sb    a% (null) 0x20 100%");
  EXPECT_EQ(format("%n %1$s %Lf %.*q %", {}), "%n %1$s %Lf %.*q %");
  EXPECT_EQ(format("%99999999999999999999d%d", {1}).size(), longest_print);
}

TEST(device_heap, joins_what_is_freed_and_refuses_strangers) {
  constexpr u64 size = 1024;
  constexpr u64 gap = device_heap::alignment;
  device_heap heap{{4096, size}};
  std::array<u64, 4> quarters{};
  for (u64& address : quarters) address = heap.allocate(size / 4 - gap - 1);
  EXPECT_EQ(heap.allocate(1), 0U);
  EXPECT_FALSE(heap.release(quarters[0] + 16));
  for (const int index : {2, 0, 1, 3}) EXPECT_TRUE(heap.release(quarters[index]));
  EXPECT_FALSE(heap.release(quarters[0]));
  EXPECT_EQ(heap.allocate(~u64{0}), 0U);
  EXPECT_EQ(heap.allocate(size - gap), 4096U);
}

TEST(instructions, ignore_and_keep_the_rounding_mode_of_the_caller) {
  std::fesetround(FE_UPWARD);
  const std::uint64_t sum = evaluate("add.f32 %r0, 0f3F800000, 0f00800000;");
  const int mode = std::fegetround();
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(sum, 0x3F80'0000U);
  EXPECT_EQ(mode, FE_UPWARD);
}

TEST(instructions, wild_jumps_and_accesses_fault) {
  using enum fault_kind;
  const std::initializer_list<std::pair<std::string_view, fault_kind>> cases{
      {"mov.u64 %d1, 8; p: .callprototype _ (); call %d1, (), p;", illegal_instruction},
      {"t: .branchtargets a; brx.idx 1, t; a:", illegal_instruction},
      {"alloca.u64 %d1, -1;", stack_overflow},
      {"shfl.sync.idx.b32 %r0, 0, 0, 31, 2;", illegal_instruction},
      {"bar.sync 16;", illegal_instruction},
      {"bar.sync 0, 64;", barrier_deadlock},
      {".local .b32 x; ld.local.u32 %r0, [x+4];", illegal_address},
      {"ld.param.u32 %r0, [out+8];", illegal_address},
      {"st.param.u32 [out], 0;", illegal_address},
      {".shared .align 8 .b32 x[4]; ld.shared.v2.u32 {%r0, %r1}, [x+4];", misaligned_address},
  };
  for (const auto& [body, kind] : cases) {
    const fault found = test_device{kernel_around(body)}.attempt("k", {}, std::uint64_t{0}).value();
    EXPECT_EQ(found.kind, kind) << found.message;
    EXPECT_NE(found.message.find("PTX line 6"), std::string::npos) << found.message;
  }
}

TEST(loading, names_what_it_cannot_run_even_in_dead_code) {
  const std::initializer_list<std::pair<std::string_view, std::string_view>> cases{
      {"ret; frobnicate.b32 %r0;", "does not support frobnicate.b32"},
      {"add.strange.u32 %r0, 1, 2;", "does not support add.strange.u32"},
      {"ld.global.strange.u32 %r0, [%d1];", "does not support ld.global.strange.u32"},
      {"cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [%d1, {%r1}], [%r2];",
       "does not support cp.async.bulk.tensor"},
      {"mma.sync.aligned.m16n8k8.col.col.f16.f16.f16.f16 %r0, %r0, %r0, %r0;",
       "does not support mma"},
      {"mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 %r0, %r0, %r0, %r0;",
       "number of registers is 1, where this instruction needs 2"},
      {"add.u32 %r0, 1;", "does not support add.u32 with 2 operands"},
      {"bra nowhere;", "undefined label nowhere"},
      {"{ inner: } bra inner;", "undefined label inner"},
      {"mov.u32 %r4, 1;", "does not support %r4"},
      {"mov.u32 %r0, %q;", "does not support %q"},
      {"@%p7 ret;", "undefined predicate register %p7"},
      {"add.u64 %r0, 1, 2;", "does not support %r0"},
      {"a: a:", "a is defined twice"},
      {"call absent;", "undefined function absent"},
      {"call elsewhere;", "external function elsewhere"},
      {".local .b8 x[1000000];", "bytes of local memory"},
  };
  for (const auto& [body, phrase] : cases) {
    try {
      const test_device gpu{kernel_around(body, ".extern .func elsewhere();")};
      ADD_FAILURE() << "loaded " << body;
    } catch (const load_error& error) {
      EXPECT_EQ(error.line(), 6U) << error.what();
      EXPECT_NE(std::string_view{error.what()}.find(phrase), std::string_view::npos)
          << error.what();
    }
  }
}

TEST(loading, refuses_an_initialiser_that_does_not_fit) {
  for (const char* declaration :
       {".global .u32 x[2] = {1, 2, 3};", ".global .u32 x[2] = {{1}, {2, 3}};",
        ".global .u64 x = absent;"}) {
    EXPECT_THROW(evaluate("", declaration), load_error) << declaration;
  }
}

}  // namespace
}  // namespace gantry::emulator
