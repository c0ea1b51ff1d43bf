#include "ptx/spelling.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

namespace gantry::ptx {

std::size_t edit_distance(std::string_view from, std::string_view to) noexcept {
  constexpr std::size_t longest = 64;
  to = to.substr(0, longest);
  std::array<std::size_t, longest + 1> row{};
  std::iota(row.begin(), row.end(), 0);
  for (const char c : from.substr(0, longest)) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i <= to.size(); ++i) {
      const std::size_t changed = diagonal + (c == to[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({changed, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row[to.size()];
}

std::string printable_ascii(std::string_view text) {
  std::string result;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte >= ' ' && byte <= '~') {
      result += c;
    } else {
      result += {'\\', 'x', "0123456789abcdef"[byte / 16], "0123456789abcdef"[byte % 16]};
    }
  }
  return result;
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t longest = 120;
  return printable_ascii(text.substr(0, longest)) + (text.size() > longest ? "..." : "");
}

std::string to_text(isa_version version) {
  return std::to_string(version.major) + "." + std::to_string(version.minor);
}

}  // namespace gantry::ptx
