#pragma once

#include <cuda.h>

#include <cstdio>
#include <exception>
#include <string>
#include <utility>

namespace gantry::emulator {

/// Ends a driver call with an error code. It never leaves the library.
class refusal : public std::exception {
 public:
  explicit refusal(CUresult code, std::string reason = {})
      : code_{code}, reason_{std::move(reason)} {}

  [[nodiscard]] CUresult code() const noexcept { return code_; }
  /// Empty unless the call has a log or a report to put it in.
  [[nodiscard]] const char* what() const noexcept override { return reason_.c_str(); }

 private:
  CUresult code_;
  std::string reason_;
};

[[noreturn, gnu::cold, gnu::noinline]] inline void refuse(CUresult code) {
  throw refusal{code};
}

/// For what a GPU may accept. The code alone would not say that the limit is the emulator's.
[[noreturn]] inline void refuse_unsupported(const char* what) {
  std::fprintf(stderr, "gantry emulator: %s is not supported\n", what);
  refuse(CUDA_ERROR_NOT_SUPPORTED);
}

inline void require(bool condition, CUresult otherwise = CUDA_ERROR_INVALID_VALUE) {
  if (!condition) refuse(otherwise);
}

/// What a pointer argument points to, when it may not be null.
template <class T>
T& required(T* argument) {
  require(argument != nullptr);
  return *argument;
}

}  // namespace gantry::emulator
