#pragma once

#include <string_view>

namespace gantry {

/// An argument given by name, as in `job.launch(saxpy, shape, arg{"n", n}, ...)`. A launch names
/// all of its arguments, in any order, or none.
template <class T>
struct arg {
  /// It only refers to `called` and `given`, so write it within the call that uses it.
  constexpr arg(std::string_view called, const T& given) noexcept : name{called}, value{given} {}

  std::string_view name;  ///< One of the names that the kernel has for its parameters.
  const T& value;         ///< What that parameter would take in a plain launch.
};

}  // namespace gantry
