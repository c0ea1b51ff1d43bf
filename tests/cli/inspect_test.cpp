#include <gtest/gtest.h>
#include <unistd.h>
#include <nlohmann/json.hpp>

#include <algorithm>

#include "tests/support/paths.hpp"
#include "tests/support/shell.hpp"

namespace gantry::testing {
namespace {

constexpr std::string_view staging_ptx = R"(.version 6.3
.target sm_75
.address_size 64
.entry stage(.param .u64 from, .param .u32 unused) {
  .reg .b64 %from;
  .reg .b32 %value;
  .shared .align 4 .b8 tile[20000];
  ld.param.u64 %from, [from];
  ld.global.b32 %value, [%from];
  st.shared.b32 [tile], %value;
}
)";

class InspectCommand : public ::testing::Test {
 protected:
  InspectCommand() {
    std::filesystem::create_directory(folder);
    write("a.ptx", staging_ptx);
  }
  ~InspectCommand() override { std::filesystem::remove_all(folder); }

  void write(const std::string& name, std::string_view text) const {
    std::ofstream{folder / name} << text;
  }

  /// The driver that it names does not exist, so loading one would fail.
  [[nodiscard]] shell_result inspect(const std::string& arguments,
                                     const std::string& before = "") const {
    return run_shell("cd '" + folder.string() + "' && " + before + " GANTRY_DRIVER=./none.so '" +
                     (build_root() / "bin/gantry").string() + "' inspect " + arguments);
  }

  static void expect_output(const shell_result& result, int status,
                            std::initializer_list<std::string_view> parts) {
    EXPECT_EQ(result.status, status) << result.output;
    for (const std::string_view part : parts) {
      EXPECT_NE(result.output.find(part), std::string::npos) << part << " in\n" << result.output;
    }
  }

  const std::filesystem::path folder =
      ::testing::TempDir() + "gantry-inspect-" + std::to_string(getpid());
};

TEST_F(InspectCommand, DescribesAKernelWithNoDriver) {
  expect_output(
      inspect("a.ptx"), 0,
      {"least target: sm_75 with PTX 6.3", "kernel stage, line 4", "u32      at    8  unused",
       "total, as 32-bit      2  at line 8", "256       3        75%  shared memory",
       "stage: 4 bytes from line 9 to line 10, not safe: cp.async requires sm_80+"});
  expect_output(inspect("- --target sm_86 <a.ptx"), 0, {"judged for sm_86", "safe to rewrite"});
  expect_output(inspect("/dev/stdin", "cat a.ptx |"), 0, {"kernel stage"});
}

TEST_F(InspectCommand, PrintsOneJsonObject) {
  const auto [status, output] = inspect("a.ptx --json --target sm_90a");
  ASSERT_EQ(status, 0);
  const auto report = nlohmann::json::parse(output);
  EXPECT_EQ(report["target"], "sm_90a");
  EXPECT_EQ(report["least_target"], "sm_75");
  const auto& kernel = report["kernels"].at(0);
  EXPECT_EQ(kernel["parameters"].at(1)["offset"], 8);
  EXPECT_EQ(kernel["pressure"]["bits32"]["line"], 9);
  EXPECT_EQ(kernel["occupancy"].at(0)["blocks"], 11);
  EXPECT_EQ(report["copies"]["has_ldmatrix"], true);
  EXPECT_EQ(report["copies"]["candidates"].at(0)["safe"], true);
  EXPECT_TRUE(report["diagnostics"].empty());
}

TEST_F(InspectCommand, PrintsTheRewrittenProgram) {
  expect_output(inspect("a.ptx --rewrite-copies --target sm_80 2>&1 >b.ptx"), 0,
                {"rewrote 1 of 1"});
  EXPECT_NE(read_file(folder / "b.ptx").find("cp.async.ca"), std::string::npos);
  expect_output(inspect("b.ptx"), 0, {"PTX 7.0, judged for sm_80", "copy candidates: 0"});
  expect_output(inspect("a.ptx --rewrite-copies 2>&1"), 0, {"rewrote 0 of 1", "--target"});
  EXPECT_NE(inspect("a.ptx --rewrite-copies --json 2>&1").status, 0);
}

TEST_F(InspectCommand, FailsWithThePlaceOfAnError) {
  write("cut.ptx", staging_ptx.substr(0, staging_ptx.find("[tile]")));
  expect_output(inspect("cut.ptx 2>&1"), 1, {"cut.ptx:10:17: error: "});
  EXPECT_EQ(inspect("cut.ptx --rewrite-copies 2>log").output, "");
  const auto [status, output] = inspect("cut.ptx --json");
  EXPECT_EQ(status, 1);
  const auto report = nlohmann::json::parse(output);
  EXPECT_EQ(report["diagnostics"].at(0)["line"], 10);
  EXPECT_TRUE(report["target"].is_null());
}

TEST_F(InspectCommand, JudgesFeaturesAgainstTheTarget) {
  write("new.ptx",
        ".version 7.0\n.target sm_75\n.address_size 64\n.entry k() {\n  cp.async.wait_all;\n}");
  expect_output(inspect("new.ptx 2>&1"), 1,
                {"new.ptx:5:3: error: ", "requires sm_80+", "least target: sm_80", "kernel k"});
  EXPECT_EQ(inspect("new.ptx --target sm_86").status, 0);
}

TEST_F(InspectCommand, RefusesWhatIsNotPtx) {
  write("a.cubin", "\177ELF\2\1");
  write("a.fatbin", "\x50\xed\x55\xba\1");
  write("empty.ptx", "");
  write("huge.ptx", "");
  std::filesystem::resize_file(folder / "huge.ptx", (256 << 20) + 1);
  for (const auto& [arguments, words] :
       {std::pair{"none.ptx", "'none.ptx' cannot be read: No such file"},
        {".", "is a directory"},
        {"a.cubin", "is a cubin"},
        {"a.fatbin", "is a fatbin"},
        {"empty.ptx", "empty.ptx:1:1: error: "},
        {"huge.ptx", "268435457 bytes, over the limit of 256 MiB"},
        {"/dev/zero", "is a device"},
        {"- </dev/zero", "over the limit of 256 MiB"},
        {"a.ptx --target sm_8O", "unknown target 'sm_8O'"}}) {
    expect_output(inspect(std::string{arguments} + " 2>&1"), 1, {words});
  }
}

TEST_F(InspectCommand, KeepsOddBytesOutOfTheTerminalAndTheJson) {
  const std::string name = "é\"\x1b[2J\n\xff\xc2\x9b.ptx";
  const std::string shown = R"(é"\x1b[2J\x0a\xff\xc2\x9b.ptx)";
  const std::string quoted = "'" + name + "' ";
  expect_output(inspect(quoted + "2>&1"), 1, {shown});
  write(name, staging_ptx);
  expect_output(inspect(quoted), 0, {shown + ": PTX"});
  write(name, ".version 8.0 \"\x1b\xff\"");
  for (const std::string& arguments :
       {quoted, quoted + "--json", "a.ptx --target " + quoted, "a.ptx " + quoted}) {
    const auto [status, output] = inspect(arguments + " 2>&1");
    EXPECT_NE(status, 0);
    EXPECT_EQ(output.find_first_of("\x1b\xff\x9b"), std::string::npos) << output;
  }
  EXPECT_EQ(nlohmann::json::parse(inspect(quoted + "--json").output)["file"],
            "é\"\x1b[2J\n\uFFFD\xc2\x9b.ptx");
}

}  // namespace
}  // namespace gantry::testing
