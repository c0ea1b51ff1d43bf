#pragma once

#include <string>

namespace gantry::cli {

/// The bytes of a file or a pipe; "-" is the standard input. Throws `errc::unreadable_file` for
/// anything else, for more than 256 MiB and for compiled code.
[[nodiscard]] std::string read_ptx(const std::string& path);

}  // namespace gantry::cli
