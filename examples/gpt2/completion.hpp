#pragma once

#include "examples/gpt2/decoder.hpp"
#include "examples/gpt2/text_stream.hpp"

namespace gpt2 {

struct task {
  std::vector<token> prompt;  ///< If it is empty, the model starts a new document.
  unsigned max_tokens = 16;
  std::vector<std::string> stops;
  decoding how;
};

/// Throws std::invalid_argument, with the cause, if the model cannot do `work`.
void check(const model& source, const task& work);

enum class finish_reason { none, stop, length };

/// A task in progress. The caller chooses how to wait:
///
///     while (!running.finished()) std::cout << running.accept(running.step().get());
class completion {
 public:
  /// Throws as `check` does.
  completion(const model& source, gantry::job job, const task& work);

  gantry::future<std::vector<token>> step() { return decoder_.step(last_); }

  /// Takes a step's result, and gives the text that is new. There may be none.
  std::string accept(const std::vector<token>& picked);

  [[nodiscard]] bool finished() const { return reason_ != finish_reason::none; }
  [[nodiscard]] finish_reason reason() const { return reason_; }
  [[nodiscard]] const std::vector<token>& tokens() const { return tokens_; }

 private:
  const model& model_;
  decoder decoder_;
  text_stream text_;
  unsigned max_tokens_;
  token last_;
  std::vector<token> tokens_;
  finish_reason reason_ = finish_reason::none;
};

}  // namespace gpt2
