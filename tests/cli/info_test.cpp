#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "tests/support/paths.hpp"
#include "tests/support/shell.hpp"

namespace gantry::testing {
namespace {

shell_result gantry_with(const std::string& environment, const std::string& arguments) {
  return run_shell(environment + " '" + (build_root() / "bin/gantry").string() + "' " + arguments);
}

TEST(Info, PrintsOneJsonObjectWithEveryDevice) {
  const auto [status, output] = gantry_with(
      "GANTRY_DRIVER=emulator GANTRY_EMULATOR_DEVICES=2 GANTRY_EMULATOR_MEMORY=64", "info --json");
  ASSERT_EQ(status, 0);
  const auto report = nlohmann::json::parse(output);
  EXPECT_EQ(report["driver"]["emulated"], true);
  ASSERT_EQ(report["devices"].size(), 2U);
  EXPECT_EQ(report["devices"][1]["memory_bytes"], 64 << 20);
  EXPECT_EQ(report["devices"][1]["limits"]["grid"][1], 65535);
}

TEST(Info, SaysInTextThatTheEmulatorIsNoGpu) {
  const auto [status, output] = gantry_with("GANTRY_DRIVER=emulator", "info");
  EXPECT_EQ(status, 0);
  EXPECT_NE(output.find("emulated on the CPU"), std::string::npos) << output;
}

TEST(Info, FailsWithTheCause) {
  const auto [status, output] = gantry_with("GANTRY_DRIVER=/nowhere/libcuda.so", "info 2>&1");
  EXPECT_EQ(status, 1);
  EXPECT_NE(output.find("/nowhere/libcuda.so"), std::string::npos) << output;
}

TEST(Usage, AMistakeExitsWithTwo) {
  for (const char* arguments :
       {"2>&1", "inf 2>&1", "info --what 2>&1", "inspect 2>&1", "inspect a --target 2>&1",
        "inspect a --json --rewrite-copies 2>&1"}) {
    EXPECT_EQ(gantry_with("", arguments).status, 2) << arguments;
  }
  for (const char* arguments : {"--help", "--version", "inspect --help"}) {
    EXPECT_EQ(gantry_with("", arguments).status, 0) << arguments;
  }
}

}  // namespace
}  // namespace gantry::testing
