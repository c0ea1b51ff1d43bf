#pragma once

#include <sys/wait.h>

#include <cstdio>
#include <string>

namespace gantry::testing {

struct shell_result {
  int status;
  std::string output;
};

inline shell_result run_shell(const std::string& command) {
  std::string output;
  FILE* pipe = popen(command.c_str(), "r");
  for (int c = 0; (c = std::fgetc(pipe)) != EOF;) output += static_cast<char>(c);
  const int status = pclose(pipe);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, output};
}

}  // namespace gantry::testing
