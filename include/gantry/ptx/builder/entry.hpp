#pragma once

#include <array>
#include <string>
#include <string_view>

#include <gantry/detail/signature.hpp>
#include <gantry/ptx/builder/pointer.hpp>

namespace gantry::ptx {

namespace detail {

/// A kernel, by the arguments that it is given.
template <class... Params>
class launchable {
 protected:
  explicit launchable(symbol of) noexcept : state_{of} {}

 private:
  friend access;

  symbol state_;
};

template <class... Params>
struct without_nest : std::type_identity<launchable<Params...>> {};
template <class... Params>
struct without_nest<nest, Params...> : std::type_identity<launchable<Params...>> {};

template <class T>
inline constexpr bool is_builder_pointer = false;
template <class T, space In>
inline constexpr bool is_builder_pointer<pointer<T, In>> = true;

}  // namespace detail

template <class Signature>
class entry;

/// A kernel of a builder. `Signature` is that of the gantry::kernel which loads it.
template <class... Params>
class entry<void(Params...)> : public detail::without_nest<Params...>::type {
  static_assert(!(detail::is_builder_pointer<Params> || ...),
                "a kernel's signature has C++ pointers, which lead to global memory");

 public:
  /// What to give gantry::kernel to load it.
  [[nodiscard]] const std::string& name() const noexcept { return name_; }

 private:
  friend class builder;
  entry(detail::symbol of, std::string_view name)
      : detail::without_nest<Params...>::type{of}, name_{name} {}

  static constexpr std::array<detail::slot, sizeof...(Params)> layout{
      detail::holding<Params>::passed...};
  static constexpr std::size_t arguments =
      sizeof...(Params) - gantry::detail::signature<Params...>::hidden;

  std::string name_;
};

template <class Signature>
class device_function;

/// A function of a builder, which its bodies call as they would one in C++. Beside what a kernel
/// takes, a parameter can be a `pointer<T, space::shared>`.
template <class Result, class... Params>
class device_function<Result(Params...)> {
  static_assert(!(std::same_as<Params, nest> || ...), "only a kernel can spawn");

 public:
  /// Calls it from the body that is being written, and gives its result if it has one.
  auto operator()(const detail::held<Params>&... args) const {
    const std::array<detail::term, sizeof...(Params)> terms{detail::term_of(args)...};
    [[maybe_unused]] const detail::term result = detail::call(id_, terms);
    if constexpr (!std::is_void_v<Result>) {
      return detail::access::make<detail::held<Result>>(result);
    }
  }

 private:
  friend class builder;
  explicit device_function(detail::symbol of) noexcept : id_{of} {}

  static constexpr std::array<detail::slot, sizeof...(Params)> layout{
      detail::holding<Params>::passed...};
  static constexpr const detail::slot* result_slot() noexcept {
    if constexpr (std::is_void_v<Result>) {
      return nullptr;
    } else {
      return &detail::holding<Result>::passed;
    }
  }

  detail::symbol id_;
};

}  // namespace gantry::ptx
