#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>

#include "tests/support/shell.hpp"

/// A machine that runs the GPU kit may have no toolkit.
#define NEEDS_PTXAS() \
  if (!std::filesystem::exists(GANTRY_CUDA_BIN "/ptxas")) GTEST_SKIP() << "it needs ptxas"

namespace gantry::testing {

/// Whether ptxas takes the text with nothing to say and, if `link`, nvlink then does too.
inline ::testing::AssertionResult assembles(const std::string& text, const std::string& target,
                                            bool link = false) {
  const std::string stem = ::testing::TempDir() + "gantry-toolchain-" + std::to_string(getpid());
  std::ofstream{stem + ".ptx"} << text;
  const std::string in = " '" + stem;
  std::string command = "'" GANTRY_CUDA_BIN "/ptxas' -O0 -arch=" + target + (link ? " -c" : "") +
                        in + ".ptx' -o" + in + ".o' 2>&1";
  if (link) {
    command += " && '" GANTRY_CUDA_BIN "/nvlink' --suppress-stack-size-warning -arch=" + target +
               in + ".o' '" GANTRY_CUDADEVRT "' -o" + in + ".cubin' 2>&1";
  }
  const shell_result result = run_shell(command);
  for (const char* ending : {".ptx", ".o", ".cubin"}) std::filesystem::remove(stem + ending);
  if (result.status == 0 && result.output.empty()) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << target << ": " << result.output;
}

}  // namespace gantry::testing
