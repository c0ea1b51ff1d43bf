#include "cli/printable.hpp"

#include <array>
#include <bit>

namespace gantry::cli {
namespace {

/// The length of the text's first character, or zero if that must not be shown.
std::size_t shown_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  const std::size_t length = std::countl_one(lead);
  if (length == 0) return lead >= 0x20 && lead != 0x7f ? 1 : 0;
  if (length == 1 || length > 4 || length > text.size()) return 0;
  char32_t point = lead & (0x7fU >> length);
  for (const char c : text.substr(1, length - 1)) {
    if ((c & 0xc0) != 0x80) return 0;
    point = point << 6 | (c & 0x3f);
  }
  constexpr std::array<char32_t, 3> least{0xa0, 0x800, 0x10000};
  const bool valid =
      point >= least[length - 2] && point <= 0x10ffff && (point < 0xd800 || point > 0xdfff);
  // Line separators, and marks that reorder what follows.
  const bool steers = (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
  return valid && !steers ? length : 0;
}

}  // namespace

std::string printable(std::string_view text, std::string_view spared) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string out;
  while (!text.empty()) {
    const std::size_t length =
        spared.find(text[0]) != std::string_view::npos ? 1 : shown_length(text);
    const auto byte = static_cast<unsigned char>(text[0]);
    if (length == 0) out.append("\\x").append({digits[byte / 16], digits[byte % 16]});
    out += text.substr(0, length);
    text.remove_prefix(length == 0 ? 1 : length);
  }
  return out;
}

}  // namespace gantry::cli
