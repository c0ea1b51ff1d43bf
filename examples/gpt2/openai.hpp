#pragma once

// OpenAI's completions format. Nothing here knows about sockets.

#include <exception>

#include "examples/gpt2/completion.hpp"

namespace gpt2::openai {

/// An answer that is not a completion.
struct refusal : std::runtime_error {
  refusal(unsigned http_status, const std::string& cause, std::string field = {})
      : runtime_error{cause}, status{http_status}, parameter{std::move(field)} {}

  /// What a client is told about any failure, Gantry's included.
  static refusal of(const std::exception_ptr& failure);

  [[nodiscard]] std::string to_json() const;

  unsigned status;
  std::string parameter;
};

/// nginx's status for a client that has gone. It is counted, and never sent.
constexpr unsigned client_hung_up = 499;

struct request {
  /// Throws refusal.
  request(const model& source, std::string_view body);

  /// The whole answer or, if it streams, one event of it.
  [[nodiscard]] std::string answer(const std::string& text, const completion& state) const;
  /// The event that `include_usage` asks for.
  [[nodiscard]] std::string usage_event(const completion& state) const;

  std::string id, model_name;
  std::int64_t created;
  task work;
  std::string echo;  ///< What goes before the generated text.
  bool stream = false, include_usage = false;
};

std::string model_list(const model& source);

}  // namespace gpt2::openai
