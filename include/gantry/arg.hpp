#pragma once

#include <string_view>

namespace gantry {

/// An argument given by name, as in `job.launch(saxpy, shape, arg{"n", n}, ...)`. It only refers to
/// its value. A launch names all of its arguments, in any order, or none.
template <class T>
struct arg {
  constexpr arg(std::string_view called, const T& given) noexcept : name{called}, value{given} {}

  std::string_view name;
  const T& value;
};

}  // namespace gantry
