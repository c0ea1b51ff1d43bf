// The fast handlers for loads give the same values and the same faults as the general ones.

#include <numeric>

#include "tests/emulator/engine/snippet.hpp"

namespace gantry::emulator {
namespace {

/// `body` has the thread in %t and its element's address in %at, and leaves a result in %r.
std::string over_elements(std::string_view body) {
  return std::string{R"(.version 8.0
.target sm_80
.address_size 64
.entry k(.param .u64 data, .param .u32 shift) {
  .reg .pred %p; .reg .b32 %t, %s, %a, %b, %x, %y, %r; .reg .b64 %at;
  .shared .align 4 .b32 tile[64];
  ld.param.u64 %at, [data];
  ld.param.u32 %s, [shift];
  mov.u32 %t, %tid.x;
  mad.wide.u32 %at, %t, 4, %at;
)"}
      .append(body)
      .append("\nst.global.b32 [%at], %r;}");
}

std::vector<std::uint32_t> counting(std::size_t count) {
  std::vector<std::uint32_t> values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

TEST(shortcuts, a_loaded_value_is_that_of_the_time_of_its_load) {
  // Each gives 2 * element + 1.
  for (const char* body :
       {"ld.global.b32 %x, [%at]; mad.lo.u32 %r, %x, 2, 1;",
        "ld.global.b32 %x, [%at]; st.global.b32 [%at], 0; mad.lo.u32 %r, %x, 2, 1;",
        "ld.global.b32 %x, [%at]; red.global.add.u32 [%at], 5; mad.lo.u32 %r, %x, 2, 1;",
        "ld.global.b32 %x, [%at]; add.u32 %x, %x, 1; ld.global.b32 %y, [%at]; add.u32 %r, %x, %y;",
        "ld.global.b32 %x, [%at]; add.u32 %a, %x, 1; add.u32 %y, %a, 7; add.u32 %y, %y, %a;"
        "ld.global.b32 %b, [%at]; add.u32 %r, %a, %b;"}) {
    test_device gpu{over_elements(body)};
    for (const std::uint32_t threads : {1U, 40U, 64U}) {
      const auto data = gpu.array(counting(threads));
      gpu.run("k", {{}, {threads}}, data, 0U);
      for (std::uint32_t i = 0; i < threads; ++i) ASSERT_EQ(data[i], 2 * i + 1) << body;
    }
  }
}

TEST(shortcuts, a_tiles_step_can_add_to_a_loaded_value) {
  // tile[t] = 2. The values after the step take the registers that it has finished with.
  test_device gpu{over_elements(R"(
    mov.u32 %a, tile; mad.lo.u32 %b, %t, 4, %a; st.shared.f32 [%b], 0f40000000;
    and.b32 %b, %t, 15; mad.lo.u32 %b, %b, 4, %a; shr.u32 %s, %t, 4; mad.lo.u32 %a, %s, 4, %a;
    bar.sync 0;
    { .reg .f32 %f<9>;
      ld.global.f32 %f0, [%at+256];
      ld.shared.f32 %f1, [%a]; ld.shared.f32 %f2, [%b]; fma.rn.f32 %f3, %f1, %f2, %f0;
      neg.f32 %f4, %f3; neg.f32 %f5, %f3; neg.f32 %f6, %f3;
      add.f32 %f7, %f4, %f5; add.f32 %f8, %f7, %f6; neg.f32 %r, %f8; })")};
  const auto data = gpu.array(std::vector(128, 1.0F));
  gpu.run("k", {{}, {64}}, data, 0U);
  for (std::size_t i = 0; i < 128; ++i) ASSERT_EQ(data[i], i < 64 ? 15.0F : 1.0F) << i;
}

TEST(shortcuts, a_tiles_step_checks_every_address) {
  // tile[t] = t, and then two steps. Threads from 16 on shift the second address.
  test_device gpu{over_elements(R"(
    cvt.rn.f32.u32 %r, %t; mov.u32 %a, tile; mad.lo.u32 %b, %t, 4, %a; st.shared.b32 [%b], %r;
    and.b32 %b, %t, 15; mad.lo.u32 %b, %b, 4, %a;
    setp.ge.u32 %p, %t, 16; selp.b32 %s, %s, 0, %p; add.u32 %b, %b, %s;
    shr.u32 %s, %t, 4; mad.lo.u32 %a, %s, 4, %a;
    bar.sync 0;
    { .reg .f32 %f<7>;
      ld.shared.f32 %f0, [%a+8]; ld.shared.f32 %f1, [%b+4]; fma.rn.f32 %f2, %f0, %f1, %r;
      ld.shared.f32 %f3, [%a]; ld.shared.f32 %f4, [%b+192]; fma.rn.f32 %r, %f4, %f3, %f2; })")};
  const auto data = gpu.zeros<float>(64);
  const test_shape shape{{}, {64}};
  gpu.run("k", shape, data, 0U);
  for (std::uint32_t t = 0; t < 64; ++t) {
    const std::uint32_t expected = (t / 16 + 2) * (t % 16 + 1) + t / 16 * (t % 16 + 48) + t;
    EXPECT_EQ(data[t], static_cast<float>(expected)) << t;
  }
  const auto outside = gpu.attempt("k", shape, data, 4U).value_or(fault{fault_kind::aborted});
  EXPECT_EQ(outside.kind, fault_kind::illegal_address);
  EXPECT_NE(outside.message.find("thread (31, 0, 0)"), std::string::npos) << outside.message;
  const auto askew = gpu.attempt("k", shape, data, -2).value_or(fault{fault_kind::aborted});
  EXPECT_EQ(askew.kind, fault_kind::misaligned_address);
  EXPECT_NE(askew.message.find("thread (16, 0, 0)"), std::string::npos) << askew.message;
}

}  // namespace
}  // namespace gantry::emulator
