#pragma once

#include "examples/gpt2/connection.hpp"
#include "examples/gpt2/metrics.hpp"
#include "examples/gpt2/model.hpp"

namespace gpt2 {

/// What the server does for each path. One thread uses it, for all connections.
class routes {
 public:
  /// `deadline` is for a completion, from its arrival.
  routes(const model& source, gantry::executor& gpu, std::chrono::milliseconds deadline)
      : model_{source}, gpu_{gpu}, deadline_{deadline} {}

  /// A connection's handler. `connections` is how many are open.
  boost::asio::awaitable<void> answer(connection& client, const connection::request& asked,
                                      std::size_t connections);

 private:
  boost::asio::awaitable<void> count_completion(connection& client, const std::string& body);
  boost::asio::awaitable<void> complete(connection& client, const std::string& body,
                                        gantry::job_options options);

  const model& model_;
  gantry::executor& gpu_;
  std::chrono::milliseconds deadline_;
  metrics counters_;
};

}  // namespace gpt2
