#pragma once

#include <cstddef>
#include <source_location>

#include <gantry/detail/access.hpp>
#include <gantry/detail/memory.hpp>

namespace gantry {

/// An array in page-locked host memory, which copies need not stage and kernels can address.
/// Copies and slices share it, as they share a buffer.
template <detail::element T>
class pinned {
 public:
  using value_type = T;

  /// An empty array.
  pinned() = default;

  [[nodiscard]] T* data() const { return static_cast<T*>(detail::address_of(state_)); }
  [[nodiscard]] std::size_t size() const noexcept { return state_.bytes / sizeof(T); }
  [[nodiscard]] bool empty() const noexcept { return state_.bytes == 0; }
  [[nodiscard]] T* begin() const { return data(); }
  [[nodiscard]] T* end() const { return data() + size(); }
  T& operator[](std::size_t index) const { return data()[index]; }

  /// `count` elements from `offset` on. Throws invalid_argument if they pass the end.
  [[nodiscard]] pinned slice(std::size_t offset, std::size_t count,
                             std::source_location site = std::source_location::current()) const {
    return pinned{detail::slice(state_, offset, {count, sizeof(T), site})};
  }

 private:
  friend detail::access;
  explicit pinned(detail::owned_region state) noexcept : state_{std::move(state)} {}

  detail::owned_region state_;
};

}  // namespace gantry
