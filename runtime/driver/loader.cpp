#include "runtime/driver/loader.hpp"

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>
#include <map>
#include <mutex>
#include <string_view>

#include <gantry/version.hpp>

#include "runtime/driver/failure.hpp"
#include "runtime/driver/process.hpp"
#include "runtime/driver/runtime_files.hpp"

namespace gantry::detail {
namespace {

constexpr int least_driver_version = 12040;
constexpr const char* nvidia_library = "libcuda.so.1";
constexpr const char* emulator_library = "libgantry-emulator.so";

template <class Function>
Function exported(void* library, const char* name, const std::string& path) {
  void* symbol = dlsym(library, name);
  if (!symbol) {
    raise(errc::driver_error, "{} has no {}: Gantry needs a CUDA driver of version 12.4 or later",
          in_quotes(path), name);
  }
  return reinterpret_cast<Function>(symbol);
}

/// Only a library that is not there at all gives no_device. One that is there is broken.
void* open_library(const std::string& path) {
  if (void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) return library;
  const std::string reason = dlerror();
  const bool absent = reason.starts_with(path + ": cannot open shared object file") &&
                      reason.ends_with(std::generic_category().message(ENOENT));
  raise(absent ? errc::no_device : errc::driver_error, "cannot load the driver {}: {}",
        in_quotes(path), reason);
}

driver resolve(void* library, const std::string& path) {
  driver api{.path = path, .emulated = dlsym(library, "cuEmulatorGetVersion") != nullptr};
  // Enough of the table to put a failure of cuInit into words.
  api.get_error_name = reinterpret_cast<PFN_cuGetErrorName_v6000>(dlsym(library, "cuGetErrorName"));
  const CUresult started = exported<PFN_cuInit_v2000>(library, "cuInit", path)(0);
  if (started == CUDA_ERROR_NO_DEVICE || started == CUDA_ERROR_STUB_LIBRARY) {
    throw error{errc::no_device, in_quotes(path) + " finds no device: " + describe(api, started),
                started};
  }
  if (started != CUDA_SUCCESS) {
    throw error{errc::driver_error, in_quotes(path) + " failed to start: " + describe(api, started),
                started};
  }

  exported<PFN_cuDriverGetVersion_v2020>(library, "cuDriverGetVersion", path)(&api.version);
  if (api.version < least_driver_version) {
    raise(errc::driver_error, "{} is a driver for CUDA {}.{}, and Gantry needs 12.4 or later",
          in_quotes(path), api.version / 1000, api.version % 1000 / 10);
  }

  const auto find = exported<PFN_cuGetProcAddress_v12000>(library, "cuGetProcAddress_v2", path);
  const auto pinned_symbol = [&](const char* name, int version) {
    void* symbol = nullptr;
    if (find(name, &symbol, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, nullptr) != CUDA_SUCCESS ||
        !symbol) {
      raise(errc::driver_error, "{} lacks {} of version {}", in_quotes(path), name, version);
    }
    return symbol;
  };
#define GANTRY_RESOLVE(member, symbol, version) \
  api.member = reinterpret_cast<decltype(api.member)>(pinned_symbol("cu" #symbol, version));
  GANTRY_DRIVER_ENTRY_POINTS(GANTRY_RESOLVE)
#undef GANTRY_RESOLVE

  int devices = 0;
  if (api.device_count(&devices) == CUDA_SUCCESS && devices == 0) {
    raise(errc::no_device, "{} finds no device", in_quotes(path));
  }
  return api;
}

/// One table for each library, however it was named. No library is ever unloaded.
const driver* load(const std::string& path) {
  static auto& mutex = immortal<std::mutex>();
  static auto& tables = immortal<std::map<void*, driver>>();
  const std::scoped_lock lock{mutex};
  void* library = open_library(path);
  auto found = tables.find(library);
  if (found == tables.end()) found = tables.emplace(library, resolve(library, path)).first;
  return &found->second;
}

std::string find_emulator() {
  std::string searched;
  for (const std::filesystem::path& folder : runtime_folders()) {
    const std::filesystem::path file = folder / emulator_library;
    if (std::error_code ignored; exists(file, ignored)) return file;
    searched += " " + in_quotes(folder.string());
  }
  raise(errc::no_device,
        "cannot find libgantry-emulator.so: install it with gantry_install_runtime(), or set "
        "GANTRY_DRIVER to its path. Looked in{}",
        searched);
}

/// One that the search found may be left over from another release.
const driver* load_emulator() {
  const std::string path = find_emulator();
  int release = 0;
  if (void* ask = dlsym(open_library(path), "cuEmulatorGetVersion"))
    reinterpret_cast<CUresult (*)(int*)>(ask)(&release);
  if (release / 100 != GANTRY_VERSION / 100) {
    raise(errc::driver_error,
          "{} is the emulator of Gantry {}.{}, and this is Gantry {}.{}. Replace it, or set "
          "GANTRY_DRIVER to the right one's path",
          in_quotes(path), release / 10000, release / 100 % 100, GANTRY_VERSION_MAJOR,
          GANTRY_VERSION_MINOR);
  }
  return load(path);
}

/// An error's message, less the name of its code.
std::string_view cause_of(const error& failed) {
  const std::string_view message = failed.what();
  return message.substr(message.find(": ") + 2);
}

}  // namespace

driver_choice choose_driver() {
  require_parent_process();
  watch_for_fork();
  const std::string_view variable = environment("GANTRY_DRIVER");
  const std::string wanted{variable.empty() ? "auto" : variable};
  if (wanted == "cuda") return {load(nvidia_library)};
  if (wanted == "emulator") return {load_emulator()};
  if (wanted != "auto") {
    if (wanted.find_first_of("/.") == std::string::npos) {
      raise(errc::invalid_argument,
            "GANTRY_DRIVER is {}, and must be auto, cuda, emulator or a library's path",
            in_quotes(wanted));
    }
    return {load(wanted)};
  }
  try {
    return {load(nvidia_library)};
  } catch (const error& missing) {
    if (missing.code() != errc::no_device) throw;
    try {
      return {load_emulator(), missing.what()};
    } catch (const error& also) {
      // A program that was shipped with no emulator must still say why there is no GPU.
      if (also.code() != errc::no_device) throw;
      raise(errc::no_device, "{}. Nor is there an emulator to fall back on ({})", cause_of(missing),
            cause_of(also));
    }
  }
}

}  // namespace gantry::detail
