#pragma once

#include <cstddef>
#include <stdexcept>
#include <string>
#include <string_view>

#include "ptx/ir.hpp"

namespace gantry::ptx {

inline constexpr std::size_t max_source_bytes = std::size_t{256} << 20;
/// For scopes, and for brackets within an operand.
inline constexpr unsigned max_nesting = 128;

/// `what()` is "line L, column C: cause".
class parse_error : public std::runtime_error {
 public:
  parse_error(location where, const std::string& cause)
      : std::runtime_error{"line " + std::to_string(where.line) + ", column " +
                           std::to_string(where.column) + ": " + cause},
        where_{where} {}

  [[nodiscard]] std::uint32_t line() const noexcept { return where_.line; }
  [[nodiscard]] std::uint32_t column() const noexcept { return where_.column; }
  [[nodiscard]] std::string_view cause() const noexcept {
    const std::string_view all = what();
    return all.substr(all.find(": ") + 2);
  }

 private:
  location where_;
};

/// Reads PTX text in linear time, or throws `parse_error`. It checks syntax alone: an unknown
/// instruction or an undeclared name parses.
[[nodiscard]] unit parse(std::string_view text);

}  // namespace gantry::ptx
