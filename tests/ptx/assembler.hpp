#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <optional>
#include <string>

#include "tests/support/paths.hpp"
#include "tests/support/shell.hpp"

#define NEEDS_PTXAS() \
  if (!std::filesystem::exists(GANTRY_PTXAS)) GTEST_SKIP() << "no ptxas at " GANTRY_PTXAS

namespace gantry::testing {

struct assembly {
  bool accepted;
  std::string log;
  std::string cubin;  ///< Empty for a virtual architecture.
};

inline assembly run_assembler(const std::string& text, const std::string& options) {
  const std::string stem = ::testing::TempDir() + "gantry-ptx-" + std::to_string(getpid());
  std::ofstream{stem + ".ptx"} << text;
  const auto [status, log] = run_shell("'" GANTRY_PTXAS "' " + options + " '" + stem +
                                       ".ptx' -o '" + stem + ".cubin' 2>&1");
  assembly result{status == 0, log, {}};
  if (std::filesystem::exists(stem + ".cubin")) result.cubin = read_file(stem + ".cubin");
  std::filesystem::remove(stem + ".ptx");
  std::filesystem::remove(stem + ".cubin");
  return result;
}

}  // namespace gantry::testing
