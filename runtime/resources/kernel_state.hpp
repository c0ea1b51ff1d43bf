#pragma once

#include <cstdint>
#include <string>

#include <gantry/detail/counted.hpp>
#include <gantry/shape.hpp>

#include "runtime/resources/device_state.hpp"

namespace gantry::detail {

/// A loaded function, with the limits that its launches must keep.
class kernel_state final : public counted {
 public:
  /// Needs the device's context to be current. `code` owns `function`, unless it is null.
  kernel_state(device_state& on, ref<counted> code, CUfunction function, std::string called);

  /// Whether the shape is within the limits and has threads to run.
  [[nodiscard]] bool accepts(const shape& geometry) const noexcept {
    return within(geometry.grid, device.properties.max_grid) &&
           within(geometry.block, device.properties.max_block) &&
           geometry.block.x * geometry.block.y * geometry.block.z <= max_threads_ &&
           geometry.shared_bytes <= max_dynamic_shared_bytes_;
  }

  /// For a shape that is not accepted: throws invalid_launch, unless it is rightly empty.
  void require_empty(const shape& geometry) const;

  device_state& device;
  CUfunc_st* const handle;
  const std::string name;

 private:
  static bool within(const extent& size, const extent& limit) noexcept {
    // Zero and negative values wrap to the top, so one comparison checks both ends.
    const auto fits = [](std::int64_t value, std::int64_t most) {
      return static_cast<std::uint64_t>(value) - 1 < static_cast<std::uint64_t>(most);
    };
    return fits(size.x, limit.x) && fits(size.y, limit.y) && fits(size.z, limit.z);
  }

  ref<counted> program_;
  std::int64_t max_threads_;
  std::size_t static_shared_bytes_;
  std::size_t max_dynamic_shared_bytes_;
};

}  // namespace gantry::detail
