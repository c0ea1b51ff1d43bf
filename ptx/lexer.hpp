#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "ptx/ir.hpp"

namespace gantry::ptx {

enum class token_kind : std::uint8_t { end, identifier, dotted, number, string, punctuation };

struct token {
  token_kind kind = token_kind::end;
  std::string_view text;  ///< As written, so with the dot or the quotes.
  location where;
  bool spaced = false;  ///< White space or a comment comes before it.
};

/// Tokens on demand, one ahead. Every method that moves on may throw `parse_error`.
class lexer {
 public:
  explicit lexer(std::string_view text);

  [[nodiscard]] const token& peek() const noexcept { return next_; }
  [[nodiscard]] bool at(std::string_view text) const noexcept { return next_.text == text; }
  [[nodiscard]] bool at(token_kind kind) const noexcept { return next_.kind == kind; }

  token take();
  bool accept(std::string_view text);
  void expect(std::string_view text);
  token expect(token_kind kind, std::string_view description);

  /// Throws "expected <description>, found <the next token>".
  [[noreturn]] void fail_expecting(std::string_view description) const;

 private:
  [[nodiscard]] char char_at(std::size_t position) const noexcept {
    return position < text_.size() ? text_[position] : '\0';
  }
  [[nodiscard]] location here() const noexcept;
  /// What a C preprocessor leaves: `# 12 "file"`.
  [[nodiscard]] bool at_line_marker() const noexcept;
  /// `.5` is a number, and `.2d` a modifier.
  [[nodiscard]] bool at_fraction() const noexcept;
  void step();
  void skip_blanks();
  void skip_word();
  void skip_number();
  void skip_string();
  token_kind skip_token();

  std::string_view text_;
  std::size_t position_ = 0;
  std::size_t line_start_ = 0;
  std::uint32_t line_ = 1;
  token next_;
};

}  // namespace gantry::ptx
