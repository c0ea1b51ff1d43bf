#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace gantry::ptx {

/// For UTF-16 or UTF-32 in either byte order, with or without a byte-order mark, the complaint:
/// "UTF-16 text. Save it as ASCII or UTF-8".
[[nodiscard]] std::optional<std::string> describe_wide_encoding(std::string_view text);

}  // namespace gantry::ptx
