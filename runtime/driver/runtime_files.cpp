#include "runtime/driver/runtime_files.hpp"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <span>

namespace gantry::detail {
namespace {

/// The program or shared library that this code is part of, or null.
link_map* own_module() {
  Dl_info symbol{};
  void* found = nullptr;
  dladdr1(reinterpret_cast<void*>(&own_module), &symbol, &found, RTLD_DL_LINKMAP);
  return static_cast<link_map*>(found);
}

/// Where the dynamic linker looks on its behalf: LD_LIBRARY_PATH, its run path and the system's.
std::vector<std::filesystem::path> library_path_of(link_map* self) {
  Dl_serinfo size{};
  if (!self || dlinfo(self, RTLD_DI_SERINFOSIZE, &size) != 0) return {};
  std::vector<Dl_serinfo> search(size.dls_size / sizeof size + 1, size);
  if (dlinfo(self, RTLD_DI_SERINFO, search.data()) != 0) return {};
  std::vector<std::filesystem::path> folders;
  for (const Dl_serpath& each : std::span{&search.front().dls_serpath[0], size.dls_cnt})
    folders.emplace_back(each.dls_name);
  return folders;
}

/// What a prefix may call its folder of libraries.
constexpr std::array library_folders{GANTRY_LIBRARY_DIR, "lib", "lib64",
                                     "lib/" GANTRY_LIBRARY_ARCHITECTURE};

/// The dynamic linker does not say which of its folders are the system's.
bool is_system_folder(const std::filesystem::path& folder) {
  return std::ranges::any_of(library_folders, [&](const std::string& name) {
    return folder == "/" + name || folder == "/usr/" + name;
  });
}

}  // namespace

std::vector<std::filesystem::path> runtime_folders() {
  namespace fs = std::filesystem;
  std::vector<fs::path> folders;
  std::error_code failed;
  const auto add = [&](const fs::path& given) {
    if (!given.is_absolute()) return;
    const fs::path folder = fs::weakly_canonical(given, failed);
    if (!failed && std::ranges::find(folders, folder) == folders.end()) folders.push_back(folder);
  };
  const auto add_searched = [&](const fs::path& folder) {
    add(folder);
    add(folder / "gantry");
  };

  // What the program asks for goes before what lies near it, and that before the machine's.
  link_map* self = own_module();
  const std::vector<fs::path> searched = library_path_of(self);
  for (const fs::path& folder : searched)
    if (!is_system_folder(folder)) add_searched(folder);
  for (const char* file : {self ? self->l_name : "", "/proc/self/exe"}) {
    const fs::path home = fs::canonical(file, failed).parent_path();
    if (failed) continue;
    const fs::path prefix = home.parent_path();
    if (fs::equivalent(prefix, GANTRY_BUILD_DIR, failed)) add(prefix / "emulator");
    add(home / "gantry");
    for (const char* name : library_folders) add(prefix / name / "gantry");
  }
  for (const fs::path& folder : searched) add_searched(folder);
  add(fs::path{GANTRY_INSTALL_PREFIX} / GANTRY_LIBRARY_DIR / "gantry");
  return folders;
}

}  // namespace gantry::detail
