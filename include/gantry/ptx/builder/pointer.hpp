#pragma once

#include <concepts>
#include <cstdint>
#include <type_traits>
#include <utility>

#include <gantry/detail/holding.hpp>
#include <gantry/ptx/builder/value.hpp>

namespace gantry::ptx {

/// An element in memory, to be read or written within the same expression. To keep what it holds,
/// write `ptx::value x = p[i]`: with `auto`, x could be read after the memory has changed.
template <class T, space In>
class reference : public detail::reference_base<T, In> {
  using held = detail::held<T>;
  static constexpr const detail::slot& passed = detail::holding<std::remove_const_t<T>>::passed;

 public:
  reference(const reference&) = delete;
  ~reference() = default;

  /// Loads it, as a value, a pointer or a structure.
  operator held() && { return detail::access::make<held>(detail::load(state_, passed)); }

  // clang-format off
  // NOLINTBEGIN(misc-unconventional-assign-operator): a store gives nothing
  /// Stores `next`.
  void operator=(const held& next) && requires(!std::is_const_v<T>) {
    detail::store(state_, passed, detail::term_of(next));
  }
  /// Loads another element and stores it here, as in `p[i] = p[j]`.
  // NOLINTNEXTLINE(performance-noexcept-move-constructor)
  void operator=(reference&& other) && requires(!std::is_const_v<T>) {
    const held next = std::move(other);
    detail::store(state_, passed, detail::term_of(next));
  }
  // NOLINTEND(misc-unconventional-assign-operator)

  /// Replaces it with `change(old)`. This and the likes of `+=` are not atomic.
  void update(const auto& change) && requires(!std::is_const_v<T>) {
    const auto old = detail::access::make<held>(detail::load(state_, passed));
    const held next = change(old);
    detail::store(state_, passed, detail::term_of(next));
  }
      // clang-format on

      /// An element of the array that it points to: `rows[i][j]`.
      template <class A, detail::any_integer = detail::element_t<A>>
        requires std::is_pointer_v<T>
      auto operator[](A&& index) && {
    const held target = std::move(*this);
    return target[std::forward<A>(index)];
  }

  /// A member of a struct: `points[i][&point::x]`.
  template <class Member, std::same_as<std::remove_const_t<T>> Struct>
  auto operator[](Member Struct::* member) && {
    return detail::member_at<T, In>(state_, member);
  }

 private:
  friend detail::access;
  reference(detail::access, detail::address at) noexcept : state_{at} {}

  detail::address state_;
};

/// An address in one space, which is global by default. Like a value, it never changes. An index is
/// any integer.
template <class T, space In>
class pointer {
 public:
  pointer(const pointer&) = default;
  pointer& operator=(const pointer&) = delete;
  ~pointer() = default;

  /// A pointer converts to one to const.
  template <class U>
    requires std::same_as<const U, T> && (!std::same_as<U, T>)
  pointer(const pointer<U, In>& other) noexcept : state_{detail::access::state(other)} {}

  /// `index` elements further on.
  template <class A, detail::any_integer = detail::element_t<A>>
  pointer operator+(A&& index) const {
    const detail::term step = term_of(detail::read(std::forward<A>(index)));
    return {detail::access{}, detail::advance(state_, step, sizeof(T))};
  }
  /// `index` elements back.
  template <class A, detail::any_integer = detail::element_t<A>>
  pointer operator-(A&& index) const {
    const detail::term step = term_of(detail::read(std::forward<A>(index)));
    return {detail::access{}, detail::advance(state_, step, sizeof(T), true)};
  }

  /// The element at `index`, which is not checked.
  template <class A, detail::any_integer = detail::element_t<A>>
  reference<T, In> operator[](A&& index) const {
    return *(*this + std::forward<A>(index));
  }
  /// The first element.
  reference<T, In> operator*() const { return detail::access::make<reference<T, In>>(state_); }

  /// Only for global memory. A default-made buffer arrives as null.
  [[nodiscard]] value<bool> is_null() const
    requires(In == space::global)
  {
    return detail::access::make<value<std::uint64_t>>(detail::flatten(state_)) == std::uint64_t{0};
  }

  /// The same address as one of another type, which it must be aligned for.
  template <class U>
    requires(std::is_const_v<U> || !std::is_const_v<T>)
  [[nodiscard]] pointer<U, In> as() const noexcept {
    return detail::access::make<pointer<U, In>>(state_);
  }

 private:
  friend detail::access;
  pointer(detail::access, detail::address at) noexcept : state_{at} {}
  pointer(detail::access, detail::term at) noexcept : state_{In, at} {}

  detail::address state_;
};

/// Picks one of two pointers.
template <class T, space In>
pointer<T, In> select(value<bool> condition, const pointer<T, In>& if_true,
                      const std::type_identity_t<pointer<T, In>>& if_false) {
  const detail::term first = detail::term_of(if_true);
  return detail::access::make<pointer<T, In>>(
      detail::select(detail::term_of(condition), first, detail::term_of(if_false)));
}

/// A thread's own copy of a plain struct: `box[&bounds::left] = 0`.
template <class T>
class structure {
  static constexpr const detail::slot& passed = detail::holding<T>::passed;

 public:
  /// Its members are undefined until they are set.
  structure() : state_{detail::allocate(space::local, 1, sizeof(T), alignof(T))} {}
  /// Another copy, of what `other` holds now.
  structure(const structure& other) : structure{} { *this = other; }
  /// Copies all the members.
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): it only writes a copy
  structure& operator=(const structure& other) {
    detail::store(state_, passed, detail::term_of(other));
    return *this;
  }
  ~structure() = default;

  /// A reference to a member, or a pointer to the first element of one that is an array.
  template <class Member>
  auto operator[](Member T::* member) {
    return detail::member_at<T, space::local>(state_, member);
  }
  /// A member to read only.
  template <class Member>
  auto operator[](Member T::* member) const {
    return detail::member_at<const T, space::local>(state_, member);
  }

 private:
  friend detail::access;
  structure(detail::access, detail::term at) noexcept : state_{space::local, at} {}

  detail::address state_;
};

}  // namespace gantry::ptx
