#pragma once

#include <functional>
#include <memory>
#include <type_traits>

namespace gantry {
class job;
}

namespace gantry::detail {

/// Refers to a function that submits to a job, for the length of one call.
class body_ref {
 public:
  template <class Body>
    requires(!std::is_same_v<std::remove_const_t<Body>, body_ref>)
  explicit body_ref(Body& body) noexcept
      : body_{std::addressof(body)}, run_{[](const void* erased, [[maybe_unused]] job& on) {
          Body& target = *static_cast<Body*>(const_cast<void*>(erased));
          if constexpr (std::is_invocable_v<Body&, job&>) {
            std::invoke(target, on);
          } else {
            std::invoke(target);
          }
        }} {}

  void operator()(job& on) const { run_(body_, on); }

 private:
  const void* body_;
  void (*run_)(const void*, job&);
};

}  // namespace gantry::detail
