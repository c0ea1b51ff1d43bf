#pragma once

#include <cstdint>
#include <string>

#include <gantry/detail/loaded_kernel.hpp>

#include "runtime/resources/program_state.hpp"

namespace gantry::detail {

/// A loaded function, with the limits that its launches must keep.
class kernel_state final : public loaded_kernel {
 public:
  /// Needs the device's context to be current. `code` owns `function`, unless it is null.
  /// Throws wrong_signature.
  kernel_state(device_state& on, ref<counted> code, CUfunction function, std::string called,
               std::span<const parameter> declared, const ptx_facts& facts,
               std::source_location site);

  /// The driver aligns parameters within a bank that starts at a multiple of 16 only, so one with a
  /// larger alignment may not lie where a C struct has it. Such a kernel takes a list of pointers.
  [[nodiscard]] bool takes_packed_arguments() const noexcept { return !realigned_; }
  [[nodiscard]] std::vector<void*> point_into(std::span<std::byte> arguments) const;

  /// For a shape that is not accepted: throws invalid_launch, unless it is rightly empty.
  void require_empty(const shape& geometry) const;

  CUfunc_st* const handle;
  const std::string name;
  /// Not zero.
  const std::uint32_t serial;

 private:
  ref<counted> program_;
  std::vector<parameter> declared_;
  bool realigned_ = false;
  std::size_t static_shared_bytes_;
};

}  // namespace gantry::detail
