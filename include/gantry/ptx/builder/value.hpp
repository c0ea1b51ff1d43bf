#pragma once

#include <concepts>
#include <type_traits>
#include <utility>

#include <gantry/detail/operands.hpp>

namespace gantry::ptx {

/// A T that each thread holds, and that never changes. It is valid until the branch, loop or body
/// that made it ends. T is bool, an integer, float, double or a small float.
///
/// It has C++'s arithmetic, bitwise, logical and comparison operators, between operands of the same
/// T. A comparison gives a `value<bool>`. `&&` and `||` always work out both sides.
template <class T>
class value : public detail::operators<T> {
  static_assert(detail::scalar<T>, "a value holds bool, an integer or a floating-point type");

 public:
  /// A constant of the very type.
  template <std::same_as<T> U>
  constexpr value(U constant) noexcept : state_{detail::constant(constant)} {}

  /// An integer literal of another type, if T can hold it.
  template <detail::any_integer U>
    requires(detail::any_integer<T> && !std::same_as<U, T>)
  consteval value(U literal) : state_{detail::constant(static_cast<T>(literal))} {
    if (std::cmp_not_equal(+literal, +static_cast<T>(literal))) {
      detail::this_literal_does_not_fit_its_type();
    }
  }

  value(const value&) = default;
  // What changes is a `var`.
  value& operator=(const value&) = delete;
  ~value() = default;

 private:
  friend detail::access;
  value(detail::access, detail::term state) noexcept : state_{state} {}

  detail::term state_;
};

template <detail::scalar T>
value(T) -> value<T>;
template <class A>
  requires(!detail::scalar<std::remove_cvref_t<A>>)
value(A&&) -> value<detail::element_t<A>>;

/// A register that can change. Reading it gives what it holds then. It has the operators of a
/// value, and `+=`, `++` and their like.
template <class T>
class var : public detail::updates<var<T>&, T> {
 public:
  /// Zero.
  var() : var{T{}} {}
  /// Starts as a C++ constant of the very type.
  template <std::same_as<T> U>
  var(U initial) : var{value<T>{initial}} {}
  /// Starts as `initial`.
  explicit var(value<T> initial) : state_{detail::copy(detail::term_of(initial))} {}
  /// Another register, which starts as what `other` holds now.
  var(const var& other) : state_{detail::copy(other.state_)} {}
  ~var() = default;

  /// Sets it to what `other` holds now.
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): it only writes a move
  var& operator=(const var& other) {
    detail::assign(state_, other.state_);
    return *this;
  }
  /// Sets it to a C++ constant of the very type.
  template <std::same_as<T> U>
  var& operator=(U next) {
    *this = value<T>{next};
    return *this;
  }
  /// Sets it to `next`.
  var& operator=(value<T> next) {
    detail::assign(state_, detail::term_of(next));
    return *this;
  }
  /// What it holds now. Later changes do not reach the value.
  operator value<T>() const { return detail::access::make<value<T>>(detail::copy(state_)); }

  /// Replaces it with `change(old)`.
  void update(const auto& change) {
    const value<T> old = *this;
    *this = change(old);
  }

 private:
  friend detail::access;

  detail::term state_;
};

template <class A>
var(A&&) -> var<detail::element_t<A>>;

}  // namespace gantry::ptx
