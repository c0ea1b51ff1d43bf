#include "runtime/driver/text.hpp"

#include <spdlog/fmt/fmt.h>

namespace gantry::detail {
namespace {

/// Of the character that `text` starts with. Zero if that is cut, overlong or no scalar value.
std::size_t utf8_length(std::string_view text) noexcept {
  const auto byte = [&](std::size_t i) { return static_cast<unsigned char>(text[i]); };
  const unsigned lead = byte(0);
  if (lead < 0x80) return 1;
  const std::size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  if (lead < 0xc2 || lead > 0xf4 || text.size() < length) return 0;
  const unsigned least = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
  const unsigned most = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
  if (byte(1) < least || byte(1) > most) return 0;
  for (std::size_t i = 2; i < length; ++i) {
    if ((byte(i) & 0xc0) != 0x80) return 0;
  }
  return length;
}

/// Of one whole character.
unsigned code_of(std::string_view character) noexcept {
  unsigned code = static_cast<unsigned char>(character[0]);
  if (character.size() > 1) code &= 0x7fU >> character.size();
  for (const char next : character.substr(1)) code = code << 6 | (next & 0x3f);
  return code;
}

/// `escape(code, into)` may write a character its own way, and says whether it has.
template <class Escape>
std::string transcribe(std::string_view text, Escape escape) {
  std::string result;
  result.reserve(text.size() + 2);
  while (!text.empty()) {
    const std::string_view character = text.substr(0, utf8_length(text));
    if (character.empty()) {
      result += "\xef\xbf\xbd";
    } else if (!escape(code_of(character), result)) {
      result += character;
    }
    text.remove_prefix(character.empty() ? 1 : character.size());
  }
  return result;
}

/// Line separators count too, and the marks that reorder what follows them.
constexpr bool is_control_code(unsigned code) noexcept {
  return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
         (code >= 0x2066 && code <= 0x2069);
}

bool escape_control(unsigned code, std::string& into) {
  if (!is_control_code(code)) return false;
  into += code > 0xff ? fmt::format("\\u{:04x}", code) : fmt::format("\\x{:02x}", code);
  return true;
}

template <unsigned Quote>
bool escape_quoting(unsigned code, std::string& into) {
  if (code != Quote && code != '\\') return false;
  into += {'\\', static_cast<char>(code)};
  return true;
}

}  // namespace

std::string as_utf8(std::string_view text) {
  return transcribe(text, [](unsigned, std::string&) { return false; });
}

std::string as_one_line(std::string_view text) {
  return transcribe(text, escape_control);
}

std::string in_quotes(std::string_view text) {
  constexpr std::size_t longest = 1024;
  const auto escape = [](unsigned code, std::string& into) {
    return escape_control(code, into) || escape_quoting<'\''>(code, into);
  };
  return '\'' + transcribe(text.substr(0, longest), escape) +
         (text.size() > longest ? "...'" : "'");
}

std::string as_json_string(std::string_view text) {
  const auto escape = [](unsigned code, std::string& into) {
    if (is_control_code(code)) into += fmt::format("\\u{:04x}", code);
    return is_control_code(code) || escape_quoting<'"'>(code, into);
  };
  return '"' + transcribe(text, escape) + '"';
}

// The format has an escape for a newline, but none for the other control characters.
std::string as_prometheus_label(std::string_view text) {
  const auto escape = [](unsigned code, std::string& into) {
    if (is_control_code(code)) into += code == '\n' ? "\\n" : "\\";
    return code == '\n' || escape_control(code, into) || escape_quoting<'"'>(code, into);
  };
  return '"' + transcribe(text, escape) + '"';
}

}  // namespace gantry::detail
