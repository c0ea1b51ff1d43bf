#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <vector>

namespace gantry::bench {

/// The bits of floats or of integers.
using words = std::vector<std::uint32_t>;

/// One computation. In every language it takes (out, first, second, n, factor).
struct workload {
  const char* name;
  void (*baseline)(void* out, const void* first, const void* second, unsigned n, float factor);
  std::array<unsigned, 2> grid;
  std::array<unsigned, 2> block;
  unsigned n;
  float factor;
  words out;
  words first;
  words second;
};

std::vector<workload> make_workloads();

/// A workload on some device. `run` waits for its end.
struct prepared_workload {
  std::function<void()> run;
  std::function<words()> result;
};

using workload_preparer = std::function<prepared_workload(const workload&)>;

/// PoCL's CPU device, on one thread. Empty if it is not installed.
workload_preparer open_pocl();

}  // namespace gantry::bench
