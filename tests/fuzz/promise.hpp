#pragma once

#include <cstdio>
#include <cstdlib>

namespace gantry::fuzz {

/// libFuzzer keeps the input that made a process abort.
inline void promise(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "broken promise: %s\n", what);
  std::abort();
}

}  // namespace gantry::fuzz
