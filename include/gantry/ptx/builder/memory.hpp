#pragma once

#include <array>
#include <cstddef>
#include <tuple>
#include <utility>

#include <gantry/ptx/builder/pointer.hpp>

namespace gantry::ptx {

namespace detail {

template <class T, std::size_t N>
std::array<value<T>, N> values_of(const std::array<term, N>& terms) {
  return std::apply([](auto... each) { return std::array{access::make<value<T>>(each)...}; },
                    terms);
}

template <class Held, std::size_t N>
std::array<term, N> terms_of(const std::array<Held, N>& values) {
  return std::apply([](const auto&... each) { return std::array{access::state(each)...}; }, values);
}

template <class T, std::size_t N>
concept vector_of =
    scalar<T> && !std::same_as<T, bool> && (N == 2 || N == 4) && N * sizeof(T) <= 16;

template <class T, space In>
concept atomic_integer = integer<T> && sizeof(T) >= 4 && In != space::local && !std::is_const_v<T>;

template <class T, space In>
value<T> change_atomically(std::string_view how, const pointer<T, In>& at, const auto&... with) {
  return access::make<value<T>>(atomic(how, access::state(at), {term_of(with)...}));
}

}  // namespace detail

/// An array that a block's threads share, uninitialised and aligned to 16 bytes.
template <class T>
pointer<T, space::shared> shared(std::size_t count) {
  return detail::access::make<pointer<T, space::shared>>(
      detail::allocate(space::shared, count, sizeof(T), 16));
}

/// The launch's `shared_bytes`, aligned to 16.
template <class T>
pointer<T, space::shared> dynamic_shared() {
  return detail::access::make<pointer<T, space::shared>>(detail::dynamic_shared());
}

/// A thread's own array, uninitialised and aligned to 16 bytes.
template <class T>
pointer<T, space::local> local(std::size_t count) {
  return detail::access::make<pointer<T, space::local>>(
      detail::allocate(space::local, count, sizeof(T), 16));
}

/// Reads two or four elements in one access, from an address aligned to their whole size.
template <std::size_t N, class T, space In, class U = std::remove_const_t<T>>
  requires detail::vector_of<U, N>
std::array<value<U>, N> load(const pointer<T, In>& from) {
  std::array<detail::term, N> terms{};
  detail::load(detail::access::state(from), detail::type_of<U>(), terms);
  return detail::values_of<U>(terms);
}

/// Writes two or four elements in one access, to an address aligned to their whole size.
template <class T, space In, std::size_t N>
  requires detail::vector_of<T, N>
void store(const pointer<T, In>& to, const std::array<value<T>, N>& values) {
  detail::store(detail::access::state(to), detail::terms_of(values));
}

/// Reads what another thread or the host may change meanwhile.
template <class T, space In, detail::number U = std::remove_const_t<T>>
  requires(In != space::local)
value<U> load_volatile(const pointer<T, In>& from) {
  std::array<detail::term, 1> one{};
  detail::load(detail::access::state(from), detail::type_of<U>(), one, true);
  return detail::values_of<U>(one)[0];
}

/// Writes what another thread or the host may read meanwhile.
template <detail::number T, space In>
  requires(In != space::local && !std::is_const_v<T>)
void store_volatile(const pointer<T, In>& to, detail::like<T> next) {
  detail::store(detail::access::state(to), std::array{term_of(next)}, true);
}

/// Orders this thread's accesses for every thread of the device.
inline void fence() {
  detail::perform("fence.sc.gpu");
}

/// Adds to a number of 32 or 64 bits in global or shared memory, and gives the old value. It is
/// relaxed, and atomic across the device.
template <class T, space In>
  requires detail::atomic_integer<T, In> || (detail::real<T> && In != space::local)
value<T> atomic_add(const pointer<T, In>& at, detail::like<T> operand) {
  return detail::change_atomically("add", at, operand);
}

/// As atomic_add, but keeps the lesser of two integers.
template <class T, space In>
  requires detail::atomic_integer<T, In>
value<T> atomic_min(const pointer<T, In>& at, detail::like<T> operand) {
  return detail::change_atomically("min", at, operand);
}

/// As atomic_add, but keeps the greater of two integers.
template <class T, space In>
  requires detail::atomic_integer<T, In>
value<T> atomic_max(const pointer<T, In>& at, detail::like<T> operand) {
  return detail::change_atomically("max", at, operand);
}

/// As atomic_add, but with a bitwise and.
template <class T, space In>
  requires detail::atomic_integer<T, In>
value<T> atomic_and(const pointer<T, In>& at, detail::like<T> operand) {
  return detail::change_atomically("and", at, operand);
}

/// As atomic_add, but with a bitwise or.
template <class T, space In>
  requires detail::atomic_integer<T, In>
value<T> atomic_or(const pointer<T, In>& at, detail::like<T> operand) {
  return detail::change_atomically("or", at, operand);
}

/// As atomic_add, but with a bitwise exclusive or.
template <class T, space In>
  requires detail::atomic_integer<T, In>
value<T> atomic_xor(const pointer<T, In>& at, detail::like<T> operand) {
  return detail::change_atomically("xor", at, operand);
}

/// As atomic_add, but replaces an integer.
template <class T, space In>
  requires detail::atomic_integer<T, In>
value<T> atomic_exchange(const pointer<T, In>& at, detail::like<T> operand) {
  return detail::change_atomically("exch", at, operand);
}

/// As atomic_exchange, but only if the old value is `expected`.
template <class T, space In>
  requires detail::atomic_integer<T, In>
value<T> atomic_compare_exchange(const pointer<T, In>& at, detail::like<T> expected,
                                 detail::like<T> desired) {
  return detail::change_atomically("cas", at, expected, desired);
}

/// cp.async, on sm_80 and later: starts to copy N elements, of 4, 8 or 16 bytes in all and aligned
/// to that. They are there once this thread has committed the copy and waited for it.
template <std::size_t N = 1, class T>
  requires(N * sizeof(T) == 4 || N * sizeof(T) == 8 || N * sizeof(T) == 16) && (!std::is_const_v<T>)
void copy_async(const pointer<T, space::shared>& to,
                const std::type_identity_t<pointer<const T>>& from) {
  detail::copy_async(detail::access::state(to), detail::access::state(from), N * sizeof(T));
}

/// Makes one group of this thread's copies since the last commit.
inline void commit_copies() {
  detail::perform("cp.async.commit_group");
}

/// Waits until all but the `newest` committed groups have arrived.
inline void wait_for_copies(unsigned newest = 0) {
  detail::perform("cp.async.wait_group", {detail::constant(newest)});
}

}  // namespace gantry::ptx
