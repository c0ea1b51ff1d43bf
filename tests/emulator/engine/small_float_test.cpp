// Floats narrower than f32, with answers worked out from the PTX ISA.

#include <cmath>

#include "emulator/engine/instructions/small_floats.hpp"
#include "tests/emulator/engine/snippet.hpp"

namespace gantry::emulator {
namespace {

TEST(small_floats, arithmetic) {
  check({
      {"add.f16x2 %r0, 0x3C004000, 0x3C00C400;", 0x4000'C000},
      {"add.rn.f16 %r0, 0x6800, 0x3C00;", 0x6800},  // 2048 + 1 is a tie.
      {"add.f16 %r0, 0x6801, 0x3C00;", 0x6802},
      {"add.f16 %r0, 0x7BFF, 0x4C00;", 0x7C00},
      {"sub.f16 %r0, 0x7C00, 0x7C00;", 0x7FFF},
      {"mul.f16 %r0, 0x8400, 0x3800;", 0x8200},
      {"mul.ftz.f16 %r0, 0x8400, 0x3800;", 0x8000},
      {"mul.ftz.f16 %r0, 0x0200, 0x4400;", 0},
      {"add.sat.f16x2 %r0, 0x3C00BC00, 0x3C000000;", 0x3C00'0000},
      {"mul.bf16x2 %r0, 0x4040C000, 0x40003F00;", 0x40C0'BF80},
      {"fma.rn.relu.f16x2 %r0, 0x4000C000, 0x40004000, 0x3C003C00;", 0x4500'0000},
      // 1.5 * (1 + 2^-7) is a tie, which a far smaller addend decides.
      {"fma.rn.bf16 %r0, 0x3FC0, 0x3F81, 0;", 0x3FC2},
      {"fma.rn.bf16 %r0, 0x3FC0, 0x3F81, 0x8080;", 0x3FC1},
      {"neg.bf16x2 %r0, 0x3F808000;", 0xBF80'0000},
      {"abs.f16 %r0, 0x8001;", 1},
      {"min.f16x2 %r0, 0x7E000000, 0x40008000;", 0x4000'8000},
      {"max.NaN.bf16 %r0, 0x7FC0, 0x3F80;", 0x7FFF},
      {"max.xorsign.abs.f16 %r0, 0x4400, 0xC000;", 0xC400},
      {"ex2.approx.f16x2 %r0, 0x4200FC00;", 0x4800'0000},
      {"tanh.approx.bf16 %r0, 0xFF80;", 0xBF80},
      {"fma.rn.f32.f16 %r0, 0x4000, 0x4200, 1.0;", 0x40E0'0000},
      {".shared .b32 x; st.shared.b32 [x], 0x3C004000; red.shared.add.noftz.f16 [x+2], 0x3C00; "
       "atom.shared.add.noftz.f16x2 %r1, [x], 0x3C000001; ld.shared.b32 %r0, [x];",
       0x4200'4000},
  });
}

TEST(small_floats, comparisons) {
  check({
      {"setp.lt.f16 %p0, 0xBC00, 0x0001; selp.u32 %r0, 1, 2, %p0;", 1},
      {"setp.eq.ftz.f16 %p0, 0x8001, 0; selp.u32 %r0, 1, 2, %p0;", 1},
      {"setp.gt.bf16x2 %p0|%p1, 0x40000000, 0x3F803F80; selp.u32 %r0, 1, 0, %p0; "
       "@%p1 add.u32 %r0, %r0, 2;",
       2},
      {"set.geu.u32.f16x2 %r0, 0x7E000000, 0x3C003C00;", 0xFFFF'0000},
      {"set.le.f16x2.f16x2 %r0, 0x7E000000, 0x3C003C00;", 0x3C00},
      {"set.ne.bf16.s32 %r0, 1, 2;", 0x3F80},
  });
}

TEST(small_floats, conversions) {
  check({
      {"cvt.f32.f16 %r0, 0x8001;", 0xB380'0000},
      {"cvt.f64.bf16 %d0, 0x3FC0;", 0x3FF8'0000'0000'0000},
      {"cvt.rmi.s32.f16 %r0, 0xBE00;", 0xFFFF'FFFE},
      {"cvt.rni.f16.f16 %r0, 0x4100;", 0x4000},
      {"cvt.rn.bf16.f16 %r0, 0x3C0C;", 0x3F82},
      {"cvt.rz.f16.f32 %r0, 1e9;", 0x7BFF},
      {"cvt.rm.f16.f32 %r0, -1e-20;", 0x8001},
      {"cvt.rn.f16.f64 %r0, 0d3FF0020000000001;", 0x3C01},
      {"cvt.rn.bf16.u64 %r0, 0x8080000000000001;", 0x5F01},
      {"cvt.rn.f16.s8 %r0, 0xFE;", 0xC000},
      {"cvt.rn.relu.satfinite.f16x2.f32 %r0, 1e9, -1.0;", 0x7BFF'0000},
      {"cvt.rn.bf16x2.f32 %r0, 1.0, -2.0;", 0x3F80'C000},
      {"cvt.rna.tf32.f32 %r0, 0f3F801000;", 0x3F80'2000},
      {"cvt.rn.tf32.f32 %r0, 0f3F801000;", 0x3F80'0000},
      {"cvt.rn.satfinite.e4m3x2.f32 %r0, -1000.0, 0f7FC00000;", 0xFE7F},
      {"cvt.rn.satfinite.e5m2x2.f16x2 %r0, 0x7C003C00;", 0x7B3C},
      {"cvt.rn.f16x2.e4m3x2 %r0, 0x7E01;", 0x5F00'1800},
      {"cvt.rn.satfinite.e2m1x2.f32 %r0, 100.0, -0.5;", 0x79},
      {"cvt.rp.satfinite.ue8m0x2.f32 %r0, 3.0, 1.0;", 0x817F},
      {"cvt.pack.sat.s16.s32 %r0, -70000, 5;", 0x8000'0005},
      {"cvt.pack.sat.u8.s32.b32 %r0, 300, -1, 0x1234;", 0x1234'FF00},
  });
}

// The common conversions have code of their own, so each checks the other.
TEST(small_floats, every_half_and_every_tie_converts_alike_both_ways) {
  for (const auto& [name, format] :
       {std::pair{"f16", small_float::f16}, {"bf16", small_float::bf16}}) {
    std::vector<float> values;
    for (u32 bits = 0; bits < 0xFFFF; ++bits) {
      const double low = decode_small(bits, format);
      const auto tie = static_cast<float>((low + decode_small(bits + 1, format)) / 2);
      values.insert(values.end(), {static_cast<float>(low), std::nextafter(tie, 0.0F), tie,
                                   std::nextafter(tie, 2 * tie)});
      if (!std::isnan(low)) {
        ASSERT_EQ(encode_small(low, format), bits);
      }
    }
    test_device gpu{kernel_around(
        std::string{"ld.param.u64 %d1, [out]; mov.u32 %r1, %ctaid.x; mad.lo.u32 %r1, %r1, 1020, "
                    "%tid.x; mad.wide.u32 %d1, %r1, 4, %d1; ld.f32 %r1, [%d1]; cvt.rn."} +
        name + ".f32 %h0, %r1; cvt.f32." + name + " %r1, %h0; st.f32 [%d1], %r1; ret;")};
    const auto out = gpu.array(values);
    gpu.run("k", {{257}, {1020}}, out);
    for (std::size_t i = 0; i < values.size(); ++i) {
      const auto expected =
          static_cast<float>(decode_small(encode_small(values[i], format), format));
      ASSERT_TRUE(std::isnan(expected) ? std::isnan(out[i]) : to_cell(out[i]) == to_cell(expected))
          << name << " " << values[i];
    }
  }
}

}  // namespace
}  // namespace gantry::emulator
