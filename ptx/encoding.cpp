#include "ptx/encoding.hpp"

#include <cstdint>

namespace gantry::ptx {
namespace {

/// Without a mark, the first two characters tell: even a comment starts with two ASCII ones.
bool starts_as_wide_text(std::string_view text, std::size_t width, bool big_endian) {
  constexpr std::uint32_t byte_order_mark = 0xfeff;
  for (std::size_t start = 0; start < 2 * width; start += width) {
    if (text.size() < start + width) return false;
    std::uint32_t code = 0;
    for (std::size_t i = 0; i < width; ++i) {
      code = code << 8 | static_cast<unsigned char>(text[start + (big_endian ? i : width - 1 - i)]);
    }
    if (start == 0 && code == byte_order_mark) return true;
    if ((code < ' ' || code > '~') && (code < '\t' || code > '\r')) return false;
  }
  return true;
}

}  // namespace

std::optional<std::string> describe_wide_encoding(std::string_view text) {
  // The wider first, since its little-endian mark starts with the other's.
  for (const std::size_t width : {4U, 2U}) {
    if (starts_as_wide_text(text, width, false) || starts_as_wide_text(text, width, true)) {
      return "UTF-" + std::to_string(8 * width) + " text. Save it as ASCII or UTF-8";
    }
  }
  return std::nullopt;
}

}  // namespace gantry::ptx
