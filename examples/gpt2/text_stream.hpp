#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gpt2 {

/// How many bytes at the start of `text` are whole UTF-8 characters.
std::size_t valid_utf8_prefix(std::string_view text);

/// Turns tokens' bytes into pieces of text. A piece is always UTF-8, with U+FFFD for invalid bytes,
/// and never holds any part of a stop sequence.
class text_stream {
 public:
  explicit text_stream(std::vector<std::string> stops = {}) : stops_{std::move(stops)} {}

  /// The text that later bytes can no longer change. With `last`, nothing is kept back.
  std::string push(std::string_view bytes, bool last);

  /// Whether a stop sequence has come. Push nothing after that.
  [[nodiscard]] bool stopped() const { return stopped_; }

 private:
  [[nodiscard]] bool may_begin_a_stop(std::string_view text) const;

  std::vector<std::string> stops_;
  std::string bytes_;  // The start of a character.
  std::string text_;   // What may be the start of a stop sequence.
  bool stopped_ = false;
};

}  // namespace gpt2
