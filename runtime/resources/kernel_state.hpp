#pragma once

#include <cstdint>
#include <string>

#include <gantry/detail/loaded_kernel.hpp>

#include "runtime/resources/device_state.hpp"

namespace gantry::detail {

/// A loaded function, with the limits that its launches must keep.
class kernel_state final : public loaded_kernel {
 public:
  /// Needs the device's context to be current. `code` owns `function`, unless it is null.
  kernel_state(device_state& on, ref<counted> code, CUfunction function, std::string called);

  /// For a shape that is not accepted: throws invalid_launch, unless it is rightly empty.
  void require_empty(const shape& geometry) const;

  CUfunc_st* const handle;
  const std::string name;

 private:
  ref<counted> program_;
  std::size_t static_shared_bytes_;
};

}  // namespace gantry::detail
