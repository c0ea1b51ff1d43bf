#pragma once

#include <utility>

namespace gantry::detail {

/// The one friend of the public types, so that their insides need not be public.
struct access {
  template <class T, class... Args>
  static T make(Args&&... args) {
    return T(std::forward<Args>(args)...);
  }
  template <class T>
  static auto& state(T& handle) noexcept {
    return handle.state_;
  }
};

}  // namespace gantry::detail
