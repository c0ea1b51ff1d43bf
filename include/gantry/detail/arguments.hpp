#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <span>
#include <string>
#include <type_traits>
#include <utility>

#include <gantry/buffer.hpp>
#include <gantry/detail/signature.hpp>
#include <gantry/pinned.hpp>
#include <gantry/shape.hpp>

namespace gantry::detail {

/// The element type of a buffer or pinned array.
template <class T>
struct array_element {};
template <class T>
struct array_element<buffer<T>> : std::type_identity<T> {};
template <class T>
struct array_element<pinned<T>> : std::type_identity<T> {};

template <class T>
concept device_array = requires { typename array_element<T>::type; };

/// Like a conversion of pointers, but never from derived to base: their strides differ.
template <class Element, class Param>
concept points_into = std::is_pointer_v<Param> && std::is_convertible_v<Element*, Param> &&
                      (std::is_void_v<std::remove_pointer_t<Param>> ||
                       std::is_convertible_v<Element (*)[], std::remove_pointer_t<Param> (*)[]>);

template <class Arg, class Param>
concept loses_meaning = (std::is_floating_point_v<Arg> && std::is_integral_v<Param>) ||
                        (std::is_pointer_v<std::decay_t<Arg>> && std::is_same_v<Param, bool>);

/// What a kernel parameter of type Param takes.
template <class Arg, class Param>
concept argument_for =
    (device_array<Arg> && points_into<typename array_element<Arg>::type, Param>) ||
    (!device_array<Arg> && std::is_convertible_v<const Arg&, Param> && !loses_meaning<Arg, Param>);

/// A pointer argument whose address is filled in at issue. Until then, its place among the
/// argument bytes holds the offset into the block.
struct binding {
  memory* block;
  std::size_t place;
};

struct launch_request {
  counted* kernel;
  const shape& geometry;
  std::span<const std::byte> arguments;
  std::span<const binding> bindings;
};

[[noreturn]] void refuse_argument(const launch_request& launch, std::size_t index,
                                  const std::string& value, std::int64_t least, std::uint64_t most);

/// A launch's arguments, packed on the caller's stack.
template <class... Params>
class packed_launch {
 public:
  template <class... Args>
  packed_launch(counted* kernel, const shape& geometry, const Args&... args)
      : kernel_{kernel}, geometry_{geometry} {
    [[maybe_unused]] std::size_t index = 0;
    (put<Params>(index++, args), ...);
  }

  [[nodiscard]] launch_request request() const noexcept {
    return {kernel_, geometry_, {bytes_.data(), layout::bytes}, {bindings_.data(), bound_}};
  }

 private:
  using layout = signature<Params...>;

  template <class Param, class Arg>
  void put(std::size_t index, const Arg& arg) {
    const std::size_t place = layout::parameters[index].offset;
    if constexpr (device_array<Arg>) {
      const owned_region& part = access::state(arg);
      std::memcpy(&bytes_[place], &part.offset, sizeof part.offset);
      if (part.block) bindings_[bound_++] = {part.block.get(), place};
    } else {
      if constexpr (std::is_integral_v<Param> && std::is_integral_v<Arg>) {
        constexpr auto least = +std::numeric_limits<Param>::min();
        constexpr auto most = +std::numeric_limits<Param>::max();
        if (std::cmp_less(+arg, least) || std::cmp_greater(+arg, most)) {
          refuse_argument(request(), index, std::to_string(arg), least, most);
        }
      }
      const auto value = static_cast<Param>(arg);
      std::memcpy(&bytes_[place], static_cast<const void*>(&value), layout::parameters[index].size);
    }
  }

  counted* kernel_;
  const shape& geometry_;
  std::array<std::byte, layout::bytes + 1> bytes_{};
  std::array<binding, (std::size_t{1} + ... + std::is_pointer_v<Params>)> bindings_;
  std::size_t bound_ = 0;
};

}  // namespace gantry::detail
