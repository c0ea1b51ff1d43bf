#pragma once

#include <gantry/ptx/builder/value.hpp>

// Functions of values. The first operand gives the type. Floats round to nearest, and nothing is
// fused but by fma, so results match the same C++ bit for bit, except from the approx_ ones.
namespace gantry::ptx {

/// As static_cast, but a float out of range saturates. A small float converts to and from float.
template <emission::scalar To, class A, class From = emission::element_t<A>>
  requires(!emission::small_float<From> && !emission::small_float<To>) ||
          (emission::one_of<From, half, bfloat16> && std::same_as<To, float>) ||
          (emission::one_of<To, half, bfloat16> && std::same_as<From, float>)
value<To> convert(A&& from) {
  return emission::access::make<value<To>>(
      emission::convert(emission::type_of<To>(), term_of(emission::read(std::forward<A>(from)))));
}

template <emission::number To, class A, emission::number From = emission::element_t<A>>
  requires(sizeof(To) == sizeof(From))
value<To> bit_cast(A&& from) {
  return emission::access::make<value<To>>(emission::reinterpret(
      emission::type_of<To>(), term_of(emission::read(std::forward<A>(from)))));
}

template <class A, class T = emission::element_t<A>>
value<T> select(value<bool> condition, A&& if_true, emission::like<T> if_false) {
  return emission::access::make<value<T>>(emission::select(
      term_of(condition), term_of(emission::read(std::forward<A>(if_true))), term_of(if_false)));
}

/// Of a number and a NaN, min and max give the number.
template <class A, class T = emission::element_t<A>>
  requires emission::integer<T> || emission::real<T>
value<T> min(A&& a, emission::like<T> b) {
  return emission::apply<T>("min", emission::read(std::forward<A>(a)), b);
}

template <class A, class T = emission::element_t<A>>
  requires emission::integer<T> || emission::real<T>
value<T> max(A&& a, emission::like<T> b) {
  return emission::apply<T>("max", emission::read(std::forward<A>(a)), b);
}

/// a * b + c, rounded once.
template <class A, emission::number T = emission::element_t<A>>
value<T> fma(A&& a, emission::like<T> b, emission::like<T> c) {
  return emission::apply<T>("fma", emission::read(std::forward<A>(a)), b, c);
}

template <class A, emission::number T = emission::element_t<A>>
  requires(!std::is_unsigned_v<T>)
value<T> abs(A&& a) {
  return emission::apply<T>("abs", emission::read(std::forward<A>(a)));
}

template <class A, emission::real T = emission::element_t<A>>
value<T> sqrt(A&& a) {
  return emission::apply<T>("sqrt", emission::read(std::forward<A>(a)));
}

template <class A, emission::real T = emission::element_t<A>>
value<T> floor(A&& a) {
  return emission::apply<T>("floor", emission::read(std::forward<A>(a)));
}

template <class A, emission::real T = emission::element_t<A>>
value<T> ceil(A&& a) {
  return emission::apply<T>("ceil", emission::read(std::forward<A>(a)));
}

/// The upper half of the whole product.
template <class A, emission::integer T = emission::element_t<A>>
value<T> multiply_high(A&& a, emission::like<T> b) {
  return emission::apply<T>("mul.hi", emission::read(std::forward<A>(a)), b);
}

template <class A, emission::integer T = emission::element_t<A>>
  requires(sizeof(T) >= 4)
value<unsigned> popcount(A&& a) {
  return emission::apply<unsigned>("popc", emission::read(std::forward<A>(a)));
}

template <class A, emission::integer T = emission::element_t<A>>
  requires(sizeof(T) >= 4)
value<unsigned> countl_zero(A&& a) {
  return emission::apply<unsigned>("clz", emission::read(std::forward<A>(a)));
}

inline value<float> approx_exp2(value<float> a) {
  return emission::apply<float>("ex2.approx", a);
}
inline value<float> approx_log2(value<float> a) {
  return emission::apply<float>("lg2.approx", a);
}
inline value<float> approx_rsqrt(value<float> a) {
  return emission::apply<float>("rsqrt.approx", a);
}
inline value<float> approx_sin(value<float> a) {
  return emission::apply<float>("sin.approx", a);
}
inline value<float> approx_cos(value<float> a) {
  return emission::apply<float>("cos.approx", a);
}
inline value<float> approx_tanh(value<float> a) {
  return emission::apply<float>("tanh.approx", a);
}

/// Two small floats in one register.
template <class A, emission::one_of<half, bfloat16> T = emission::element_t<A>>
auto pack(A&& low, emission::like<T> high) {
  using pair = std::conditional_t<std::same_as<T, half>, half2, bfloat16x2>;
  return emission::access::make<value<pair>>(emission::pack(
      emission::type_of<pair>(), term_of(emission::read(std::forward<A>(low))), term_of(high)));
}

/// The low one, then the high one.
template <class A, emission::one_of<half2, bfloat16x2> Pair = emission::element_t<A>>
auto unpack(A&& both) {
  using T = std::conditional_t<std::same_as<Pair, half2>, half, bfloat16>;
  const emission::term pair = term_of(emission::read(std::forward<A>(both)));
  const auto part = [&](bool high) {
    return emission::access::make<value<T>>(emission::unpack(emission::type_of<T>(), pair, high));
  };
  return std::pair{part(false), part(true)};
}

}  // namespace gantry::ptx
