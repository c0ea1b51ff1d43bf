#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <type_traits>
#include <utility>

#include <gantry/buffer.hpp>
#include <gantry/detail/conversion.hpp>
#include <gantry/detail/loaded_kernel.hpp>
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

/// What a kernel parameter of type Param takes.
template <class Arg, class Param>
concept argument_for =
    (device_array<Arg> && points_into<typename array_element<Arg>::type, Param>) ||
    (!device_array<Arg> && converts_to<Arg, Param>);

/// A pointer argument, and its place among the argument bytes.
struct binding {
  /// The place of an argument that holds its final address already.
  static constexpr std::size_t bound = SIZE_MAX;

  memory* block;
  /// Otherwise the bytes there hold an offset, and the block's address is added at issue.
  std::size_t place;
};

struct launch_request {
  loaded_kernel* kernel;
  std::source_location site;
  launch_size size;
  /// Whether any binding has a place.
  bool binds_late = false;
  /// Whether any binding is to memory of another device or another job's allocation.
  bool has_strangers = false;
  std::span<const std::byte> arguments;
  std::span<const binding> bindings{};
};

[[noreturn]] void refuse_argument(const loaded_kernel* kernel, std::source_location site,
                                  std::size_t index, const std::string& why);

/// A launch's arguments, packed on the caller's stack.
template <class... Params>
class packed_launch {
 public:
  template <class... Args>
  packed_launch(const void* job, loaded_kernel* kernel, const shape& geometry, const Args&... args)
      : job_{job},
        request{.kernel = kernel,
                .site = geometry.site,
                .size = loaded_kernel::narrow(geometry),
                .arguments = {bytes_.data(), layout::bytes}} {
    [[maybe_unused]] std::size_t index = 0;
    std::size_t bound = 0;
    (put<Params>(index++, bound, args), ...);
    request.bindings = {bindings_.data(), bound};
  }
  packed_launch(const packed_launch&) = delete;
  packed_launch& operator=(const packed_launch&) = delete;
  ~packed_launch() = default;

 private:
  using layout = signature<Params...>;

  template <class Param, class Arg>
  void put(std::size_t index, [[maybe_unused]] std::size_t& bound, const Arg& arg) {
    const std::size_t place = layout::parameters[index].offset;
    if constexpr (device_array<Arg>) {
      const owned_region& part = access::state(arg);
      memory* block = part.block.get();
      if (!block) return;
      const std::uint64_t start = block->address.load(std::memory_order_acquire);
      const std::uint64_t pointer = start + part.offset;
      std::memcpy(&bytes_[place], &pointer, sizeof pointer);
      bindings_[bound++] = {block, start != 0 ? binding::bound : place};
      if (start == 0) request.binds_late = true;
      const void* user = block->free_user.load(std::memory_order_acquire);
      if (user != &request.kernel->device && user != job_) request.has_strangers = true;
    } else {
      const auto value = convert<Param>(arg, [&](const std::string& why) {
        refuse_argument(request.kernel, request.site, index, why);
      });
      std::memcpy(&bytes_[place], static_cast<const void*>(&value), layout::parameters[index].size);
    }
  }

  const void* job_;
  std::array<std::byte, std::max<std::size_t>(layout::bytes, 1)> bytes_{};
  std::array<binding, (std::size_t{1} + ... + std::is_pointer_v<Params>)> bindings_;

 public:
  launch_request request;
};

}  // namespace gantry::detail
