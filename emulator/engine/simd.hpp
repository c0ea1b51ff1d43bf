#pragma once

// Loops are plain C++. This compiles one again for a wider instruction set, and picks at run time.

// A loop's output may be one of its inputs, but never overlaps one at an offset.
#if defined(__clang__)
#define GANTRY_INDEPENDENT_LANES _Pragma("clang loop vectorize(assume_safety)")
#else
#define GANTRY_INDEPENDENT_LANES _Pragma("GCC ivdep")
#endif

namespace gantry::emulator {

template <auto Loop>
struct loop_variants;

template <class Result, class... Args, Result (*Loop)(Args...)>
struct loop_variants<Loop> {
#if defined(__x86_64__)
  [[gnu::flatten, gnu::target("avx2,fma")]] static Result avx2(Args... args) {
    return Loop(args...);
  }

  static auto best() {
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") ? &avx2 : Loop;
  }
#else
  static auto best() { return Loop; }
#endif
};

/// The fastest build of the function `Loop` that this processor runs.
template <auto Loop>
auto vectorised() {
  return loop_variants<Loop>::best();
}

}  // namespace gantry::emulator
