#pragma once

#include <array>
#include <string>

#include <gantry/detail/signature.hpp>
#include <gantry/ptx/builder/pointer.hpp>

namespace gantry::ptx {

namespace emission {

/// A kernel, by the arguments that it is given.
template <class... Params>
struct launchable {
  symbol id;
};

template <class... Params>
struct without_nest : std::type_identity<launchable<Params...>> {};
template <class... Params>
struct without_nest<nest, Params...> : std::type_identity<launchable<Params...>> {};

template <class T>
inline constexpr bool is_builder_pointer = false;
template <class T, space In>
inline constexpr bool is_builder_pointer<pointer<T, In>> = true;

}  // namespace emission

template <class Signature>
class entry;

/// A kernel of a builder. `Signature` is that of the gantry::kernel which loads it.
template <class... Params>
class entry<void(Params...)> : public emission::without_nest<Params...>::type {
  static_assert(!(emission::is_builder_pointer<Params> || ...),
                "a kernel's signature has C++ pointers, which lead to global memory");

 public:
  [[nodiscard]] const std::string& name() const noexcept { return name_; }

 private:
  friend class builder;
  entry(emission::symbol of, std::string_view name)
      : emission::without_nest<Params...>::type{of}, name_{name} {}

  static constexpr std::array<emission::slot, sizeof...(Params)> slots{
      emission::holding<Params>::passed...};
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
  auto operator()(const emission::held<Params>&... args) const {
    const std::array<emission::term, sizeof...(Params)> terms{emission::term_of(args)...};
    [[maybe_unused]] const emission::term result = emission::call(id_, terms);
    if constexpr (!std::is_void_v<Result>) {
      return emission::access::make<emission::held<Result>>(result);
    }
  }

 private:
  friend class builder;
  explicit device_function(emission::symbol of) noexcept : id_{of} {}

  static constexpr std::array<emission::slot, sizeof...(Params)> slots{
      emission::holding<Params>::passed...};
  static constexpr const emission::slot* result_slot() noexcept {
    if constexpr (std::is_void_v<Result>) {
      return nullptr;
    } else {
      return &emission::holding<Result>::passed;
    }
  }

  emission::symbol id_;
};

}  // namespace gantry::ptx
