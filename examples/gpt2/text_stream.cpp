#include "examples/gpt2/text_stream.hpp"

#include <algorithm>

namespace gpt2 {
namespace {

struct character {
  enum { whole, invalid, unfinished } state;
  std::size_t size;
};

/// By the Unicode standard's table of well-formed sequences. An invalid one is as long as it could
/// still have become a character.
character first_character(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return {character::whole, 1};
  if (lead < 0xc2 || lead > 0xf4) return {character::invalid, 1};
  const std::size_t size = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  unsigned least = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
  unsigned most = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
  for (std::size_t i = 1; i < size; ++i, least = 0x80, most = 0xbf) {
    if (i == text.size()) return {character::unfinished, i};
    const auto byte = static_cast<unsigned char>(text[i]);
    if (byte < least || byte > most) return {character::invalid, i};
  }
  return {character::whole, size};
}

}  // namespace

std::size_t valid_utf8_prefix(std::string_view text) {
  std::size_t valid = 0;
  while (valid < text.size()) {
    const character next = first_character(text.substr(valid));
    if (next.state != character::whole) break;
    valid += next.size;
  }
  return valid;
}

std::string text_stream::push(std::string_view bytes, bool last) {
  bytes_ += bytes;
  std::string_view rest = bytes_;
  while (!rest.empty()) {
    const character next = first_character(rest);
    if (next.state == character::unfinished && !last) break;
    text_ += next.state == character::whole ? rest.substr(0, next.size) : "\ufffd";
    rest.remove_prefix(next.size);
  }
  bytes_.erase(0, bytes_.size() - rest.size());

  std::size_t ready = text_.size();
  for (const std::string& stop : stops_) ready = std::min(ready, text_.find(stop));
  stopped_ = ready < text_.size();
  if (!stopped_ && !last) {
    ready = 0;
    while (ready < text_.size() && !may_begin_a_stop(std::string_view{text_}.substr(ready)))
      ++ready;
  }
  std::string piece = text_.substr(0, ready);
  text_.erase(0, ready);
  return piece;
}

bool text_stream::may_begin_a_stop(std::string_view text) const {
  return std::ranges::any_of(stops_,
                             [&](const std::string& stop) { return stop.starts_with(text); });
}

}  // namespace gpt2
