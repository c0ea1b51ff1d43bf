#pragma once

#include <utility>

#include <gantry/ptx/builder/value.hpp>

// Functions of values. The first operand gives the type. Floats round to nearest, and nothing is
// fused but by fma, so results match the same C++ bit for bit, except from the approx_ ones.
namespace gantry::ptx {

/// As static_cast, but a float out of range saturates. A small float converts to and from float.
template <detail::scalar To, class A, class From = detail::element_t<A>>
  requires(!detail::small_float<From> && !detail::small_float<To>) ||
          (detail::one_of<From, half, bfloat16> && std::same_as<To, float>) ||
          (detail::one_of<To, half, bfloat16> && std::same_as<From, float>)
value<To> convert(A&& from) {
  return detail::access::make<value<To>>(
      detail::convert(detail::type_of<To>(), term_of(detail::read(std::forward<A>(from)))));
}

/// The same bits as another type of the same size.
template <detail::number To, class A, detail::number From = detail::element_t<A>>
  requires(sizeof(To) == sizeof(From))
value<To> bit_cast(A&& from) {
  return detail::access::make<value<To>>(
      detail::reinterpret(detail::type_of<To>(), term_of(detail::read(std::forward<A>(from)))));
}

/// As `?:`, but both sides are always worked out.
template <class A, class T = detail::element_t<A>>
value<T> select(value<bool> condition, A&& if_true, detail::like<T> if_false) {
  return detail::access::make<value<T>>(detail::select(
      term_of(condition), term_of(detail::read(std::forward<A>(if_true))), term_of(if_false)));
}

/// The lesser. Of a number and a NaN, it is the number.
template <class A, class T = detail::element_t<A>>
  requires detail::integer<T> || detail::real<T>
value<T> min(A&& a, detail::like<T> b) {
  return detail::apply<T>("min", detail::read(std::forward<A>(a)), b);
}

/// The greater. Of a number and a NaN, it is the number.
template <class A, class T = detail::element_t<A>>
  requires detail::integer<T> || detail::real<T>
value<T> max(A&& a, detail::like<T> b) {
  return detail::apply<T>("max", detail::read(std::forward<A>(a)), b);
}

/// a * b + c, rounded once.
template <class A, detail::number T = detail::element_t<A>>
value<T> fma(A&& a, detail::like<T> b, detail::like<T> c) {
  return detail::apply<T>("fma", detail::read(std::forward<A>(a)), b, c);
}

/// For any type that has a sign.
template <class A, detail::number T = detail::element_t<A>>
  requires(!std::is_unsigned_v<T>)
value<T> abs(A&& a) {
  return detail::apply<T>("abs", detail::read(std::forward<A>(a)));
}

/// Of a float or a double, correctly rounded.
template <class A, detail::real T = detail::element_t<A>>
value<T> sqrt(A&& a) {
  return detail::apply<T>("sqrt", detail::read(std::forward<A>(a)));
}

/// Rounds a float or a double down to a whole number.
template <class A, detail::real T = detail::element_t<A>>
value<T> floor(A&& a) {
  return detail::apply<T>("floor", detail::read(std::forward<A>(a)));
}

/// Rounds a float or a double up to a whole number.
template <class A, detail::real T = detail::element_t<A>>
value<T> ceil(A&& a) {
  return detail::apply<T>("ceil", detail::read(std::forward<A>(a)));
}

/// The upper half of the whole product.
template <class A, detail::integer T = detail::element_t<A>>
value<T> multiply_high(A&& a, detail::like<T> b) {
  return detail::apply<T>("mul.hi", detail::read(std::forward<A>(a)), b);
}

/// The set bits of a 32-bit or 64-bit integer.
template <class A, detail::integer T = detail::element_t<A>>
  requires(sizeof(T) >= 4)
value<unsigned> popcount(A&& a) {
  return detail::apply<unsigned>("popc", detail::read(std::forward<A>(a)));
}

/// The leading zero bits of a 32-bit or 64-bit integer.
template <class A, detail::integer T = detail::element_t<A>>
  requires(sizeof(T) >= 4)
value<unsigned> countl_zero(A&& a) {
  return detail::apply<unsigned>("clz", detail::read(std::forward<A>(a)));
}

/// `ex2.approx`: two to the power of `a`.
inline value<float> approx_exp2(value<float> a) {
  return detail::apply<float>("ex2.approx", a);
}
/// `lg2.approx`: the logarithm to base two.
inline value<float> approx_log2(value<float> a) {
  return detail::apply<float>("lg2.approx", a);
}
/// `rsqrt.approx`: one over the square root.
inline value<float> approx_rsqrt(value<float> a) {
  return detail::apply<float>("rsqrt.approx", a);
}
/// `sin.approx`, in radians.
inline value<float> approx_sin(value<float> a) {
  return detail::apply<float>("sin.approx", a);
}
/// `cos.approx`, in radians.
inline value<float> approx_cos(value<float> a) {
  return detail::apply<float>("cos.approx", a);
}
/// `tanh.approx`: the hyperbolic tangent.
inline value<float> approx_tanh(value<float> a) {
  return detail::apply<float>("tanh.approx", a);
}

/// Makes a half2 of two halves, or a bfloat16x2 of two bfloat16 values.
template <class A, detail::one_of<half, bfloat16> T = detail::element_t<A>>
auto pack(A&& low, detail::like<T> high) {
  using pair = std::conditional_t<std::same_as<T, half>, half2, bfloat16x2>;
  return detail::access::make<value<pair>>(detail::pack(
      detail::type_of<pair>(), term_of(detail::read(std::forward<A>(low))), term_of(high)));
}

/// Undoes pack, and gives a std::pair of the low value and the high one.
template <class A, detail::one_of<half2, bfloat16x2> Pair = detail::element_t<A>>
auto unpack(A&& both) {
  using T = std::conditional_t<std::same_as<Pair, half2>, half, bfloat16>;
  const detail::term pair = term_of(detail::read(std::forward<A>(both)));
  const auto part = [&](bool high) {
    return detail::access::make<value<T>>(detail::unpack(detail::type_of<T>(), pair, high));
  };
  return std::pair{part(false), part(true)};
}

}  // namespace gantry::ptx
