#pragma once

#include <string>

// Ranges on the calling thread, in the NVTX domain "gantry". Nsight ties the driver calls inside a
// range to their work on the device.
namespace gantry::detail::nvtx {

/// Whether a tool has asked to be loaded. Otherwise ranges are not worth their names.
bool is_wanted() noexcept;

void push(const std::string& name) noexcept;
void pop() noexcept;

}  // namespace gantry::detail::nvtx
