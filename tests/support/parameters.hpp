#pragma once

// Types that the test kernels take by value.
namespace gantry::testing {

struct record {
  char tag;
  double weight;
  float tail[100];
};

struct alignas(64) cache_line {
  float value;
};

struct alignas(16) aligned_pair {
  float x, y;
};

}  // namespace gantry::testing
