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

namespace detail {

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

}  // namespace detail

/// An element in memory, to be read or written within the same expression. To keep what it holds,
/// write `ptx::value x = p[i]`: with `auto`, x could be read after the memory has changed.
template <class T, space In>
class reference : public detail::reference_base<T, In> {
  using held = detail::held<T>;
  static constexpr const detail::slot& passed = detail::holding<std::remove_const_t<T>>::passed;

 public:
  reference(const reference&) = delete;
  ~reference() = default;

  operator held() && { return detail::access::make<held>(detail::load(state_, passed)); }

  // NOLINTBEGIN(misc-unconventional-assign-operator): a store gives nothing
  void operator=(const held& next) &&
      requires(!std::is_const_v<T>) {
        detail::store(state_, passed, detail::term_of(next));
      } void operator=(reference&& other) &&  // NOLINT(performance-noexcept-move-constructor)
      requires(!std::is_const_v<T>) {
        const held next = std::move(other);
        detail::store(state_, passed, detail::term_of(next));
      }
      // NOLINTEND(misc-unconventional-assign-operator)

      /// Replaces it with `change(old)`. This and the likes of += are not atomic.
      void update(const auto& change) &&
      requires(!std::is_const_v<T>) {
        const auto old = detail::access::make<held>(detail::load(state_, passed));
        const held next = change(old);
        detail::store(state_, passed, detail::term_of(next));
      }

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

/// An address in one space. Like a value, it never changes. An index is any integer.
template <class T, space In>
class pointer {
 public:
  pointer(const pointer&) = default;
  pointer& operator=(const pointer&) = delete;
  ~pointer() = default;

  template <class U>
    requires std::same_as<const U, T> && (!std::same_as<U, T>)
  pointer(const pointer<U, In>& other) noexcept : state_{detail::access::state(other)} {}

  template <class A, detail::any_integer = detail::element_t<A>>
  pointer operator+(A&& index) const {
    const detail::term step = term_of(detail::read(std::forward<A>(index)));
    return {detail::access{}, detail::advance(state_, step, sizeof(T))};
  }
  template <class A, detail::any_integer = detail::element_t<A>>
  pointer operator-(A&& index) const {
    const detail::term step = term_of(detail::read(std::forward<A>(index)));
    return {detail::access{}, detail::advance(state_, step, sizeof(T), true)};
  }

  template <class A, detail::any_integer = detail::element_t<A>>
  reference<T, In> operator[](A&& index) const {
    return *(*this + std::forward<A>(index));
  }
  reference<T, In> operator*() const { return detail::access::make<reference<T, In>>(state_); }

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

template <class T, space In>
pointer<T, In> select(value<bool> condition, const pointer<T, In>& if_true,
                      const std::type_identity_t<pointer<T, In>>& if_false) {
  const detail::term first = detail::term_of(if_true);
  return detail::access::make<pointer<T, In>>(
      detail::select(detail::term_of(condition), first, detail::term_of(if_false)));
}

/// A thread's own copy of a plain struct: `box[&bounds::left] = 0`. Copying it makes another.
template <class T>
class structure {
  static constexpr const detail::slot& passed = detail::holding<T>::passed;

 public:
  /// Its members are undefined until they are set.
  structure() : state_{detail::allocate(space::local, 1, sizeof(T), alignof(T))} {}
  structure(const structure& other) : structure{} { *this = other; }
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): it only writes a copy
  structure& operator=(const structure& other) {
    detail::store(state_, passed, detail::term_of(other));
    return *this;
  }
  ~structure() = default;

  template <class Member>
  auto operator[](Member T::* member) {
    return detail::member_at<T, space::local>(state_, member);
  }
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
