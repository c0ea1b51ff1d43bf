// Changing bytes mostly gives syntax errors. Changing whole words reaches what lies behind the
// parser.

#include <algorithm>
#include <array>
#include <cctype>
#include <string>
#include <string_view>

extern "C" std::size_t LLVMFuzzerMutate(char* data, std::size_t size, std::size_t most);

namespace {

constexpr std::array odd_operands{"0",
                                  "-1",
                                  "3",
                                  "65536",
                                  "2147483647",
                                  "0x80000000",
                                  "4294967295",
                                  "0x100000000",
                                  "0x7fffffffffffffff",
                                  "0x8000000000000000",
                                  "0xffffffffffffffff",
                                  "0f7FC00000",
                                  "1e300",
                                  "_",
                                  "{}",
                                  "[0]",
                                  "()",
                                  "%tid.x"};

class text_mutator {
 public:
  text_mutator(std::string_view text, unsigned seed) : text_{text}, state_{seed} {}

  std::size_t pick(std::size_t count) {
    state_ = state_ * 6364136223846793005U + 1442695040888963407U;
    return (state_ >> 33) % count;
  }

  std::string mutated() {
    const std::string_view word = any_word(), line = any_line();
    switch (pick(8)) {
      case 0: return with(word, odd_operands[pick(odd_operands.size())]);
      case 1:
        return with(word_from(text_.find_first_of("0123456789", pick(text_.size()))),
                    odd_operands[pick(odd_operands.size())]);
      case 2: return with(word.substr(0, 0), any_word());
      case 3: return with(line, pick(2) ? any_line() : "");
      case 4:  // An operand less, or one more.
        return with(line.substr(std::min(line.rfind(','), line.size() - 1)),
                    pick(2) ? ";\n" : ", 1, " + std::string{word} + ";\n");
      case 5: return with(word, "");
      default:  // A word of the same sort: a modifier for a modifier, a register for a register.
        return with(word, word_from(text_.find(word[0], pick(text_.size()))));
    }
  }

 private:
  static bool is_inner(char c) { return std::isalnum(static_cast<unsigned char>(c)) || c == '_'; }

  /// The word that holds `at`, with its dot or percent sign. Never empty.
  std::string_view word_from(std::size_t at) const {
    at = std::min(at, text_.size() - 1);
    std::size_t end = at + 1;
    while (end < text_.size() && is_inner(text_[end])) ++end;
    while (at > 0 && is_inner(text_[at]) &&
           (is_inner(text_[at - 1]) || text_[at - 1] == '.' || text_[at - 1] == '%')) {
      --at;
    }
    return text_.substr(at, end - at);
  }
  std::string_view any_word() { return word_from(pick(text_.size())); }
  std::string_view any_line() {
    const std::size_t at = pick(text_.size());
    const std::size_t begin = text_.substr(0, at).rfind('\n') + 1;
    return text_.substr(begin, std::min(text_.find('\n', at), text_.size()) + 1 - begin);
  }
  std::string with(std::string_view part, std::string_view instead) const {
    return std::string{text_}.replace(part.data() - text_.data(), part.size(), instead);
  }

  std::string_view text_;
  unsigned long long state_;
};

}  // namespace

extern "C" std::size_t LLVMFuzzerCustomMutator(char* data, std::size_t size, std::size_t most,
                                               unsigned seed) {
  text_mutator mutator{{data, size}, seed};
  if (size == 0 || mutator.pick(5) == 0) return LLVMFuzzerMutate(data, size, most);
  return mutator.mutated().copy(data, most);
}
