#pragma once

#include <bit>
#include <concepts>
#include <cstdint>
#include <type_traits>
#include <utility>

#include <gantry/detail/emission.hpp>

namespace gantry::ptx {

// The small floats, as they lie in memory.
struct half {
  std::uint16_t bits;
};
struct bfloat16 {
  std::uint16_t bits;
};
struct half2 {
  std::uint32_t bits;
};
struct bfloat16x2 {
  std::uint32_t bits;
};

template <class T>
class value;

namespace detail {

template <class T, class... Kinds>
concept one_of = (std::same_as<T, Kinds> || ...);

template <class T>
concept small_float = one_of<T, half, bfloat16, half2, bfloat16x2>;
template <class T>
concept real = one_of<T, float, double>;
template <class T>
concept any_integer = std::integral<T> && !std::same_as<T, bool> && sizeof(T) <= 8;
/// PTX has no 8-bit arithmetic.
template <class T>
concept integer = any_integer<T> && sizeof(T) > 1;
template <class T>
concept boolean = std::same_as<T, bool>;
template <class T>
concept logical = integer<T> || boolean<T>;
template <class T>
concept ordinary = integer<T> || real<T>;
template <class T>
concept ordered = any_integer<T> || real<T>;
template <class T>
concept number = integer<T> || real<T> || small_float<T>;
template <class T>
concept scalar = any_integer<T> || real<T> || small_float<T> || std::same_as<T, bool>;

template <scalar T>
consteval type type_of() {
  if (std::same_as<T, bool>) return type::pred;
  if (real<T>) return sizeof(T) == 4 ? type::f32 : type::f64;
  if (one_of<T, half, half2>) return sizeof(T) == 2 ? type::f16 : type::f16x2;
  if (one_of<T, bfloat16, bfloat16x2>) return sizeof(T) == 2 ? type::bf16 : type::bf16x2;
  const int step = 2 * std::countr_zero(sizeof(T)) + (std::is_signed_v<T> ? 0 : 1);
  return static_cast<type>(static_cast<int>(type::s8) + step);
}

template <scalar T>
constexpr term constant(T number) noexcept {
  if constexpr (small_float<T>) {
    return {type_of<T>(), number.bits};
  } else if constexpr (real<T>) {
    using bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
    return {type_of<T>(), std::bit_cast<bits>(number)};
  } else {
    return {type_of<T>(), static_cast<std::uint64_t>(number)};
  }
}

/// Not constexpr, so that the compiler's message names it.
void this_literal_does_not_fit_its_type();

/// The one friend of the builder's types.
struct access {
  template <class Held>
  static Held make(auto... state) {
    return Held{access{}, state...};
  }
  static auto state(const auto& held) noexcept { return held.state_; }
};

template <class T>
term term_of(const value<T>& held) noexcept {
  return access::state(held);
}

template <class T>
value<T> apply(std::string_view opcode, const auto&... operands) {
  return access::make<value<T>>(compute(opcode, {term_of(operands)...}));
}

/// The operators of all that stands for a T. As friends they take only that T, and convert nothing.
template <class T>
struct operators {
  using element = T;
  using operand = value<T>;
  // Made to depend on T, because value is not complete yet.
  using count = value<std::conditional_t<true, unsigned, T>>;
  using truth = value<std::conditional_t<true, bool, T>>;

  // clang-format off
  friend operand operator+(operand a, operand b) requires number<T> { return apply<T>("add", a, b); }
  friend operand operator-(operand a, operand b) requires number<T> { return apply<T>("sub", a, b); }
  friend operand operator*(operand a, operand b) requires number<T> { return apply<T>("mul", a, b); }
  friend operand operator/(operand a, operand b) requires ordinary<T> { return apply<T>("div", a, b); }
  friend operand operator%(operand a, operand b) requires integer<T> { return apply<T>("rem", a, b); }
  friend operand operator&(operand a, operand b) requires logical<T> { return apply<T>("and", a, b); }
  friend operand operator|(operand a, operand b) requires logical<T> { return apply<T>("or", a, b); }
  friend operand operator^(operand a, operand b) requires logical<T> { return apply<T>("xor", a, b); }
  friend operand operator-(operand a) requires number<T> { return apply<T>("neg", a); }
  friend operand operator~(operand a) requires integer<T> { return apply<T>("not", a); }
  /// A count past the width shifts every bit out.
  friend operand operator<<(operand a, count b) requires integer<T> { return apply<T>("shl", a, b); }
  friend operand operator>>(operand a, count b) requires integer<T> { return apply<T>("shr", a, b); }

  /// Both sides are always worked out, so the left cannot guard a load on the right. Use if_.
  friend operand operator&&(operand a, operand b) requires boolean<T> { return apply<T>("and", a, b); }
  friend operand operator||(operand a, operand b) requires boolean<T> { return apply<T>("or", a, b); }
  friend operand operator!(operand a) requires boolean<T> { return apply<T>("not", a); }

  friend truth operator==(operand a, operand b) requires(!small_float<T>) { return relate("eq", a, b); }
  friend truth operator!=(operand a, operand b) requires(!small_float<T>) { return relate("ne", a, b); }
  friend truth operator<(operand a, operand b) requires ordered<T> { return relate("lt", a, b); }
  friend truth operator<=(operand a, operand b) requires ordered<T> { return relate("le", a, b); }
  friend truth operator>(operand a, operand b) requires ordered<T> { return relate("gt", a, b); }
  friend truth operator>=(operand a, operand b) requires ordered<T> { return relate("ge", a, b); }
  // clang-format on

  static truth relate(std::string_view relation, const operand& a, const operand& b) {
    return access::make<truth>(compare(relation, term_of(a), term_of(b)));
  }
};

/// The updates in place. Target is the kind of reference on which `update(f)` can be called.
template <class Target, class T>
struct updates : operators<T> {
  using operand = value<T>;
  using count = typename operators<T>::count;

  // clang-format off
  friend void operator+=(Target a, operand b) requires number<T> { change(a, "add", b); }
  friend void operator-=(Target a, operand b) requires number<T> { change(a, "sub", b); }
  friend void operator*=(Target a, operand b) requires number<T> { change(a, "mul", b); }
  friend void operator/=(Target a, operand b) requires ordinary<T> { change(a, "div", b); }
  friend void operator%=(Target a, operand b) requires integer<T> { change(a, "rem", b); }
  friend void operator&=(Target a, operand b) requires logical<T> { change(a, "and", b); }
  friend void operator|=(Target a, operand b) requires logical<T> { change(a, "or", b); }
  friend void operator^=(Target a, operand b) requires logical<T> { change(a, "xor", b); }
  friend void operator<<=(Target a, count b) requires integer<T> { change(a, "shl", b); }
  friend void operator>>=(Target a, count b) requires integer<T> { change(a, "shr", b); }
  friend void operator++(Target a) requires integer<T> { change(a, "add", operand{T{1}}); }
  friend void operator--(Target a) requires integer<T> { change(a, "sub", operand{T{1}}); }
  // clang-format on

  static void change(auto& target, std::string_view opcode, const auto& b) {
    static_cast<Target>(target).update([&](const operand& a) { return apply<T>(opcode, a, b); });
  }
};

template <class A>
struct element_of {};
template <scalar A>
struct element_of<A> : std::type_identity<A> {};
template <class A>
  requires scalar<typename A::element>
struct element_of<A> : std::type_identity<typename A::element> {};

/// The T of a value, a var, an element in memory or a C++ constant.
template <class A>
using element_t = typename element_of<std::remove_cvref_t<A>>::type;

/// A parameter that takes its type from another one.
template <class T>
using like = std::type_identity_t<value<T>>;

template <class A>
value<element_t<A>> read(A&& operand) {
  return std::forward<A>(operand);
}

}  // namespace detail

/// A T that each thread holds, and that never changes. It is valid until the branch, loop or body
/// that made it ends. T is bool, an integer, float, double or a small float.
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
  /// What changes is a `var`.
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

/// A register that can change. Reading it gives what it holds then, and copying it makes another.
template <class T>
class var : public detail::updates<var<T>&, T> {
 public:
  /// Zero.
  var() : var{T{}} {}
  template <std::same_as<T> U>
  var(U initial) : var{value<T>{initial}} {}
  explicit var(value<T> initial) : state_{detail::copy(detail::term_of(initial))} {}
  var(const var& other) : state_{detail::copy(other.state_)} {}
  ~var() = default;

  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): it only writes a move
  var& operator=(const var& other) {
    detail::assign(state_, other.state_);
    return *this;
  }
  template <std::same_as<T> U>
  var& operator=(U next) {
    *this = value<T>{next};
    return *this;
  }
  var& operator=(value<T> next) {
    detail::assign(state_, detail::term_of(next));
    return *this;
  }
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
