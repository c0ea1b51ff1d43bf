#pragma once

#include <cstddef>
#include <gantry/ptx/target.hpp>
#include <string>
#include <string_view>

namespace gantry::ptx {

/// How many characters to add, drop or change to turn one into the other. Reads only the first 64.
[[nodiscard]] std::size_t edit_distance(std::string_view from, std::string_view to) noexcept;

/// The message for a misspelt target, which gives the nearest known one.
[[nodiscard]] std::string describe_unknown_target(std::string_view name);

/// Printable ASCII stays, and any other byte becomes \xNN.
[[nodiscard]] std::string printable_ascii(std::string_view text);

/// The same for a message, and cut if it is very long.
[[nodiscard]] std::string excerpt(std::string_view text);

/// "8.0"
[[nodiscard]] std::string to_text(isa_version version);

}  // namespace gantry::ptx
