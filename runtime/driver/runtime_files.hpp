#pragma once

#include <filesystem>
#include <vector>

namespace gantry::detail {

/// Where the files that Gantry opens at run time may lie, best first. Every path is absolute.
/// None leads into the tree that Gantry was built in, unless the program itself does.
std::vector<std::filesystem::path> runtime_folders();

}  // namespace gantry::detail
