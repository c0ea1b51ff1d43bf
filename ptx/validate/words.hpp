#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <string_view>

// For reading the validator's tables.
namespace gantry::ptx {

/// Takes the text before the first separator off `rest`, and drops the separator.
inline std::string_view take_until(std::string_view& rest, char separator) noexcept {
  const std::string_view taken = rest.substr(0, rest.find(separator));
  rest.remove_prefix(std::min(taken.size() + 1, rest.size()));
  return taken;
}

/// The number that the text starts with, or zero.
inline unsigned leading_number(std::string_view text) noexcept {
  unsigned number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

}  // namespace gantry::ptx
