#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "emulator/engine/lane_function.hpp"

namespace gantry::emulator {

/// The most that one printf writes, which is the size of CUDA's buffer by default.
inline constexpr std::size_t longest_print = std::size_t{1} << 20;

struct print_arguments {
  std::function<u64(u32 bytes)> next;
  std::function<std::string(u64 address, std::size_t longest)> text;
};

/// What a kernel's printf writes. A conversion that CUDA lacks, such as %n, stays as it is.
[[nodiscard]] std::string format_print(std::string_view format, const print_arguments& arguments);

}  // namespace gantry::emulator
