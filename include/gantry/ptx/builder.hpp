#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include <gantry/error.hpp>
#include <gantry/ptx/builder/entry.hpp>
#include <gantry/ptx/builder/flow.hpp>
#include <gantry/ptx/builder/math.hpp>
#include <gantry/ptx/builder/matrix.hpp>
#include <gantry/ptx/builder/memory.hpp>
#include <gantry/ptx/builder/spawn.hpp>
#include <gantry/ptx/builder/threads.hpp>
#include <gantry/shape.hpp>

namespace gantry::ptx {

namespace detail {
class unit_writer;

/// Exactly N names. An array would fill in those that are missing.
template <std::size_t N>
struct names {
  template <std::convertible_to<std::string_view>... Names>
    requires(sizeof...(Names) == N)
  names(const Names&... given) : all{given...} {}

  std::array<std::string_view, N> all;
};
}  // namespace detail

/// What a kernel requires of its launches.
struct kernel_options {
  /// The one block size that it takes.
  std::optional<extent> block{};
  /// The most threads in a block, if `block` is not set.
  std::optional<unsigned> max_threads{};
  /// The one cluster size that it takes, in blocks. It needs sm_90.
  std::optional<extent> cluster{};
};

/// Writes one PTX file. A body is a C++ function that is called once, with a value, pointer or
/// structure for each parameter but a nest, and what it does to them becomes the code.
///
/// One thread uses a builder at a time. A name is a C identifier of at most 1,024 characters. A bad
/// or repeated one throws invalid_argument, and a call that throws adds nothing.
class builder {
 public:
  /// An empty file for `target`. Throws invalid_argument for an unknown one.
  explicit builder(std::string_view target = "sm_75");
  /// What was declared stays valid, and now belongs to this builder.
  builder(builder&& other) noexcept;
  /// Drops this builder's file, and takes over that of `other`.
  builder& operator=(builder&& other) noexcept;
  ~builder();

  /// Adds a kernel. `parameters` has a name for each argument, which launches by name use.
  template <class Signature, class Body>
  entry<Signature> kernel(std::string_view name,
                          const detail::names<entry<Signature>::arguments>& parameters,
                          const Body& body, const kernel_options& options = {}) {
    return defined(declare_kernel<Signature>(name, parameters, options), body);
  }

  /// Adds a function that any body of this builder can call. `body` returns its result.
  template <class Signature, class Body>
  device_function<Signature> function(std::string_view name, const Body& body) {
    return defined(declare_function<Signature>(name), body);
  }

  /// Declares a kernel, so that bodies can spawn it before define gives it its own.
  template <class Signature>
  [[nodiscard]] entry<Signature> declare_kernel(
      std::string_view name, const detail::names<entry<Signature>::arguments>& parameters,
      const kernel_options& options = {}) {
    return {add_kernel(name, entry<Signature>::layout, parameters.all, options), name};
  }

  /// Declares a function, so that bodies can call it before define gives it its own.
  template <class Signature>
  [[nodiscard]] device_function<Signature> declare_function(std::string_view name) {
    using declared = device_function<Signature>;
    return declared{add_function(name, declared::layout, declared::result_slot())};
  }

  /// Writes a declared kernel's body. Throws invalid_argument if it has one, or is another
  /// builder's.
  template <class... Params, class Body>
  void define(const detail::launchable<Params...>& declared, const Body& body) {
    write_body(detail::access::state(declared), [&](std::span<const detail::term> terms) {
      detail::require_no_result<const Body&, detail::held<Params>...>();
      invoke<Params...>(body, terms, std::index_sequence_for<Params...>{});
    });
  }

  /// Writes a declared function's body, and throws in the same way.
  template <class Result, class... Params, class Body>
  void define(const device_function<Result(Params...)>& declared, const Body& body) {
    write_body(declared.id_, [&](std::span<const detail::term> terms) {
      if constexpr (std::is_void_v<Result>) {
        detail::require_no_result<const Body&, detail::held<Params>...>();
        invoke<Params...>(body, terms, std::index_sequence_for<Params...>{});
      } else {
        return_<Result>(invoke<Params...>(body, terms, std::index_sequence_for<Params...>{}));
      }
    });
  }

  /// The file, with the least ISA version that serves. Throws invalid_ptx with what validation
  /// finds, such as a feature that the target lacks, or if something declared is not defined.
  [[nodiscard]] std::string text() const;

 private:
  template <class... Params, std::size_t... Index>
  static auto invoke(const auto& body, [[maybe_unused]] std::span<const detail::term> terms,
                     std::index_sequence<Index...>) {
    return body(detail::access::make<detail::held<Params>>(terms[Index])...);
  }

  template <class Declared>
  Declared defined(Declared declared, const auto& body) {
    const std::size_t index = declarations() - 1;
    try {
      define(declared, body);
    } catch (...) {
      withdraw(index);
      throw;
    }
    return declared;
  }

  detail::symbol add_kernel(std::string_view name, std::span<const detail::slot> layout,
                            std::span<const std::string_view> parameters,
                            const kernel_options& options);
  detail::symbol add_function(std::string_view name, std::span<const detail::slot> layout,
                              const detail::slot* result);
  void write_body(detail::symbol declared,
                  const std::function<void(std::span<const detail::term>)>& body);
  [[nodiscard]] std::size_t declarations() const;
  void withdraw(std::size_t index);
  [[nodiscard]] detail::unit_writer& writer() const;

  std::unique_ptr<detail::unit_writer> writer_;
};

}  // namespace gantry::ptx
