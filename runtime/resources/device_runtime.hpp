#pragma once

#include <filesystem>
#include <string_view>

// NVIDIA's device runtime, which code that launches from the device must be linked with.
namespace gantry::detail {

/// Every function of it that compiled code calls starts so.
inline constexpr std::string_view device_runtime_prefix = "__cudaCDP2";

/// Throws unreadable_file, with where it looked and how to point to it.
std::filesystem::path find_device_runtime(std::string_view needed_by);

}  // namespace gantry::detail
