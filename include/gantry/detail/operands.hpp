#pragma once

#include <bit>
#include <concepts>
#include <cstdint>
#include <string_view>
#include <type_traits>
#include <utility>

#include <gantry/detail/emission.hpp>
#include <gantry/ptx/builder/small_floats.hpp>

namespace gantry::ptx {
template <class T>
class value;
}

// The types that the PTX builder computes with, and their operators.
namespace gantry::ptx::detail {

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

 private:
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
class updates : public operators<T> {
  using operand = value<T>;
  using count = value<std::conditional_t<true, unsigned, T>>;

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

}  // namespace gantry::ptx::detail
