#pragma once

#include <cstdint>

/// With padding, and a member of each size.
struct baggage {
  std::int8_t tiny;
  double weight;
  std::uint16_t marks[3];
  std::uint64_t* sums;
};
