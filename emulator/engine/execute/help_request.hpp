#pragma once

#include <cstdint>
#include <functional>

namespace gantry::emulator {

/// Asks the process's pool of threads to run `work` beside the caller. They may all be busy for
/// ever, so the caller must be able to finish alone.
class help_request {
 public:
  /// Up to `wanted` threads call `work`, which must not throw. The pool grows to that size.
  help_request(std::uint32_t wanted, std::function<void()> work);
  help_request(const help_request&) = delete;
  help_request& operator=(const help_request&) = delete;
  /// Waits for the calls that have begun.
  ~help_request();

 private:
  static void serve();

  std::function<void()> work_;
  std::uint32_t wanted_;
  std::uint32_t working_ = 0;
};

}  // namespace gantry::emulator
