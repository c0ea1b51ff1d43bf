#pragma once

#include <cstddef>
#include <string>
#include <utility>

#include <gantry/detail/access.hpp>
#include <gantry/detail/counted.hpp>

namespace gantry {

/// Operations recorded by executor::record, for job::replay. It never changes, and owns the
/// buffers and kernels that it refers to. Copies share it. Any number of jobs, of any executor on
/// its device, may replay it at once. Thread-safe.
class graph {
 public:
  /// No graph. Using it throws invalid_argument.
  graph() = default;

  /// The number of operations.
  [[nodiscard]] std::size_t size() const;

  /// The operations and their order, in Graphviz's DOT language.
  [[nodiscard]] std::string to_dot() const;

 private:
  friend detail::access;
  explicit graph(detail::ref<detail::counted> state) noexcept : state_{std::move(state)} {}

  detail::ref<detail::counted> state_;
};

}  // namespace gantry
