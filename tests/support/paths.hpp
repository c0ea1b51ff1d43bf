#pragma once

#include <filesystem>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>

namespace gantry::testing {

/// The folder that holds bin/, kernels/ and emulator/: the build folder or the GPU kit.
inline std::filesystem::path build_root() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
}

inline std::filesystem::path kernel_path(std::string_view file) {
  return build_root() / "kernels" / file;
}

inline std::string read_file(const std::filesystem::path& path) {
  const std::ifstream in{path, std::ios::binary};
  if (!in) throw std::runtime_error{"cannot read " + path.string()};
  std::ostringstream text;
  text << in.rdbuf();
  return std::move(text).str();
}

}  // namespace gantry::testing
