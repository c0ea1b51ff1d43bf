#pragma once

#include <array>
#include <cstddef>
#include <memory>

#include <gantry/nest.hpp>
#include <gantry/ptx/builder/value.hpp>

namespace gantry::ptx {
template <class T, space In = space::global>
class pointer;
template <class T, space In>
class reference;
template <class T>
class structure;
}  // namespace gantry::ptx

// Which of the PTX builder's types stands for each C++ type, and how members are reached.
namespace gantry::ptx::detail {

template <class T>
inline char identity_of = 0;

/// What holds a T of a signature or of memory, and how it is passed.
template <class T>
struct holding {
  static_assert(std::is_class_v<T> && std::is_trivially_copyable_v<T> && alignof(T) <= 16,
                "the builder takes numbers, pointers, and plain structs aligned to at most 16");
  using held = structure<T>;
  static constexpr slot passed{std::same_as<T, nest> ? slot::form::nest : slot::form::structure,
                               type::u64, sizeof(T), alignof(T), &identity_of<T>};
};
template <scalar T>
struct holding<T> {
  using held = value<T>;
  static constexpr slot passed{slot::form::scalar, type_of<T>(), sizeof(T), alignof(T),
                               &identity_of<T>};
};
template <class T>
struct holding<T*> {
  using held = pointer<T>;
  static constexpr slot passed{slot::form::global_pointer, type::u64, 8, 8, &identity_of<T*>};
};
template <class T, space In>
struct holding<pointer<T, In>> {
  using held = pointer<T, In>;
  static constexpr slot passed{slot::form::scalar, type::u64, 8, 8, &identity_of<pointer<T, In>>};
};

template <class T>
using held = typename holding<std::remove_const_t<T>>::held;

template <class T, space In>
term term_of(const pointer<T, In>& held) {
  return flatten(access::state(held));
}
template <class T>
term term_of(const structure<T>& held) {
  return flatten(access::state(held));
}

template <class Struct, class Member>
std::size_t offset_of(Member Struct::* member) {
  const auto sample = std::make_unique<std::array<std::max_align_t, sizeof(Struct) / 16 + 1>>();
  const auto* whole = reinterpret_cast<const Struct*>(sample.get());
  return static_cast<std::size_t>(reinterpret_cast<const char*>(&(whole->*member)) -
                                  reinterpret_cast<const char*>(whole));
}

/// A reference to a member, or a pointer to the first element of one that is an array.
template <class Owner, space In, class Struct, class Member>
auto member_at(address whole, Member Struct::* member) {
  using element = std::remove_extent_t<Member>;
  using T = std::conditional_t<std::is_const_v<Owner>, const element, element>;
  whole.offset += static_cast<std::int64_t>(offset_of(member));
  return access::make<
      std::conditional_t<std::is_array_v<Member>, pointer<T, In>, reference<T, In>>>(whole);
}

struct no_operators {};
template <class T, space In>
using reference_base =
    std::conditional_t<!scalar<std::remove_const_t<T>>, no_operators,
                       std::conditional_t<std::is_const_v<T>, operators<std::remove_const_t<T>>,
                                          updates<reference<T, In>&&, T>>>;

}  // namespace gantry::ptx::detail
