#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <unordered_map>

#include "examples/gpt2/model_files.hpp"

struct pcre2_real_code_8;

namespace gpt2 {

/// GPT-2's byte-level BPE. Thread-safe.
class tokenizer {
 public:
  /// Reads vocab.json and merges.txt. Throws bad_model.
  tokenizer(const std::filesystem::path& folder, const config& sizes);

  /// Takes O(n log n), however long a word is. Throws std::invalid_argument unless `text` is UTF-8.
  [[nodiscard]] std::vector<token> encode(std::string_view text) const;

  /// These need not be whole characters.
  [[nodiscard]] std::string_view bytes_of(token id) const { return bytes_.at(id); }

 private:
  struct merge {
    unsigned rank;
    token result;
  };

  void read_merges(const std::filesystem::path& file, const std::vector<std::string>& spellings);
  void encode_words(std::string_view text, std::vector<token>& out) const;
  void encode_word(std::string_view word, std::vector<token>& out) const;

  token end_of_text_;
  std::vector<std::string> bytes_;
  std::array<token, 256> byte_tokens_{};
  std::unordered_map<std::uint64_t, merge> merges_;
  std::shared_ptr<pcre2_real_code_8> word_pattern_;
};

/// How vocab.json and merges.txt write a byte: as one printable character.
std::string spelling_of(unsigned char byte);

}  // namespace gpt2
