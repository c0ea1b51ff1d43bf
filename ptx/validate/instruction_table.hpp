#pragma once

#include <string_view>

namespace gantry::ptx {

/// Every form of every instruction. The notation is explained where it is defined.
[[nodiscard]] std::string_view instruction_table() noexcept;

}  // namespace gantry::ptx
