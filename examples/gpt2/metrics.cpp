#include "examples/gpt2/metrics.hpp"

#include <sstream>

namespace gpt2 {

void metrics::count(unsigned status, std::chrono::duration<double> took) {
  ++by_status_[status];
  seconds_ += took.count();
  for (std::size_t i = 0; i < bounds.size(); ++i) within_[i] += took.count() <= bounds[i] ? 1 : 0;
}

std::string metrics::text(const gantry::executor& gpu, std::size_t connections) const {
  std::ostringstream out;
  out.precision(12);
  const auto family = [&](const char* name, const char* type, const char* help) {
    out << "# HELP gpt2_" << name << " " << help << "\n# TYPE gpt2_" << name << " " << type << "\n";
  };
  const auto single = [&](const char* name, const char* type, const char* help, std::uint64_t n) {
    family(name, type, help);
    out << "gpt2_" << name << " " << n << "\n";
  };
  single("healthy", "gauge", "Whether the device takes work.", gpu.health() ? 1 : 0);
  single("connections", "gauge", "Open connections.", connections);
  single("requests_in_flight", "gauge", "Completions that run or wait.", in_flight);
  single("prompt_tokens_total", "counter", "Tokens in admitted prompts.", prompt_tokens);
  single("generated_tokens_total", "counter", "Tokens generated.", generated_tokens);

  std::uint64_t total = 0;
  family("requests_total", "counter", "Completion requests by their end. 499 is a hang-up.");
  for (const auto& [status, count] : by_status_) {
    out << "gpt2_requests_total{code=\"" << status << "\"} " << count << "\n";
    total += count;
  }
  family("request_seconds", "histogram", "From a completion request's arrival to its end.");
  for (std::size_t i = 0; i < bounds.size(); ++i)
    out << "gpt2_request_seconds_bucket{le=\"" << bounds[i] << "\"} " << within_[i] << "\n";
  out << "gpt2_request_seconds_bucket{le=\"+Inf\"} " << total << "\n"
      << "gpt2_request_seconds_sum " << seconds_ << "\n"
      << "gpt2_request_seconds_count " << total << "\n";
  return std::move(out).str() + to_prometheus(gpu.report());
}

}  // namespace gpt2
