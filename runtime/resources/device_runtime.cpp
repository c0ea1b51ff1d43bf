#include "runtime/resources/device_runtime.hpp"

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "ptx/parser.hpp"
#include "runtime/driver/failure.hpp"

namespace gantry::detail {

bool calls_device_runtime(std::string_view ptx) {
  try {
    return std::ranges::any_of(ptx::parse(ptx).items, [](const ptx::item& item) {
      const auto* function = std::get_if<ptx::function>(&item);
      return function && function->name.starts_with(device_runtime_prefix);
    });
  } catch (const ptx::parse_error&) {
    return true;  // The driver is the judge of it.
  }
}

std::filesystem::path find_device_runtime(std::string_view needed_by) {
  namespace fs = std::filesystem;
  const auto variable = [](const char* name) {
    const char* value = std::getenv(name);
    return fs::path{value ? value : ""};
  };
  std::vector<fs::path> files{variable("GANTRY_CUDADEVRT")};
  if (files.front().empty()) {
    files.clear();
    for (const fs::path& toolkit : {variable("CUDA_HOME"), variable("CUDA_PATH"),
                                    fs::path{GANTRY_CUDA_ROOT}, fs::path{"/usr/local/cuda"}}) {
      if (toolkit.empty()) continue;
      for (const char* folder : {"lib64", "lib"})
        files.push_back(toolkit / folder / "libcudadevrt.a");
    }
  }
  std::string searched;
  for (const fs::path& file : files) {
    if (std::error_code ignored; fs::is_regular_file(file, ignored)) return file;
    searched += " " + in_quotes(file.string());
  }
  raise(errc::unreadable_file,
        "{} launches kernels from the device, which needs libcudadevrt.a from the CUDA Toolkit or "
        "the nvidia-cuda-runtime wheel. Set GANTRY_CUDADEVRT to that file. Looked for{}",
        needed_by, searched);
}

}  // namespace gantry::detail
