#pragma once

#include <concepts>
#include <memory>
#include <utility>

namespace gantry::detail {

/// A member of an options struct. It is set like a T, and read as one or through `*` and `->`.
///
/// In a co_await expression, GCC 12 and older copy a temporary aggregate's members bit by bit, and
/// then destroy both copies. That would corrupt the heap in a line as plain as
/// `co_await gpu.admit({.name = "x"})`. Here such a copy refers to its original and owns nothing.
template <class T>
class option {
 public:
  option() : value_{} {}
  template <class U>
    requires(!std::same_as<std::remove_cvref_t<U>, option> && std::constructible_from<T, U>)
  option(U&& value) : value_(std::forward<U>(value)) {}
  option(const option& other) : value_(*other) {}
  option& operator=(const option& other) {
    if (this != &other) home_->value_ = *other;
    return *this;
  }
  ~option() {
    if (home_ == this) std::destroy_at(&value_);
  }

  const T& operator*() const noexcept { return home_->value_; }
  const T* operator->() const noexcept { return &**this; }
  operator const T&() const noexcept { return **this; }

  friend bool operator==(const option& a, const option& b) { return *a == *b; }

 private:
  option* home_ = this;
  union {
    T value_;
  };
};

}  // namespace gantry::detail
