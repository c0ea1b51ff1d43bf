#pragma once

#include <string>
#include <string_view>

namespace gantry::cli {

/// The text with `\xNN` for each byte of a control character or of invalid UTF-8, so that it can
/// neither steer a terminal nor start a line. The ASCII characters in `spared` stay.
[[nodiscard]] std::string printable(std::string_view text, std::string_view spared = {});

}  // namespace gantry::cli
