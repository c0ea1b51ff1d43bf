#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <map>
#include <string>

#include <gantry/executor.hpp>

namespace gpt2 {

/// The server's own counters. Only its thread touches them.
class metrics {
 public:
  /// Counts a completion request that has ended.
  void count(unsigned status, std::chrono::duration<double> took);

  /// Prometheus text, with the executor's statistics.
  [[nodiscard]] std::string text(const gantry::executor& gpu, std::size_t connections) const;

  std::uint64_t in_flight = 0, prompt_tokens = 0, generated_tokens = 0;

 private:
  static constexpr std::array bounds{0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0};

  std::map<unsigned, std::uint64_t> by_status_;
  std::array<std::uint64_t, bounds.size()> within_{};
  double seconds_ = 0;
};

}  // namespace gpt2
