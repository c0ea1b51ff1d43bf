#pragma once

#include <cfenv>

namespace gantry::emulator {

/// A kernel's arithmetic must not depend on its caller's rounding or flush-to-zero mode.
class default_float_environment {
 public:
  default_float_environment() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  default_float_environment(const default_float_environment&) = delete;
  default_float_environment& operator=(const default_float_environment&) = delete;
  ~default_float_environment() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_{};
};

}  // namespace gantry::emulator
