#pragma once

// Runs a few lines of PTX in one thread.

#include "tests/emulator/engine/test_device.hpp"

namespace gantry::emulator {

/// `body` starts on line 6, and leaves its answer in %r0, or in %d0 if it names that.
inline std::string kernel_around(std::string_view body, std::string_view declarations = {}) {
  const bool wide = body.find("%d0") != std::string_view::npos;
  return std::string{".version 8.0\n.target sm_80\n.address_size 64\n"}
      .append(declarations)
      .append(
          ".entry k(.param .u64 out) {\n.reg .pred %p<3>; .reg .b16 %h<3>; .reg .b32 %r<4>; .reg "
          ".b64 %d<4>;\n")
      .append(body)
      .append("\nld.param.u64 %d3, [out];\n")
      .append(wide ? "st.u64 [%d3], %d0;}" : "st.u32 [%d3], %r0;}");
}

inline std::uint64_t evaluate(std::string_view body, std::string_view declarations = {}) {
  test_device gpu{kernel_around(body, declarations)};
  const auto out = gpu.zeros<std::uint64_t>(1);
  gpu.run("k", {}, out);
  return out[0];
}

struct example {
  std::string_view body;
  std::uint64_t expected;
};

inline void check(std::initializer_list<example> examples) {
  for (const auto& [body, expected] : examples) EXPECT_EQ(evaluate(body), expected) << body;
}

}  // namespace gantry::emulator
