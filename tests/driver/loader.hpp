#pragma once

#include <dlfcn.h>

#include <cstdlib>
#include <stdexcept>
#include <string>

#include "emulator/api/entry_points.hpp"
#include "tests/support/paths.hpp"

namespace gantry::testing {

// In this namespace each driver function's name is a pointer into the loaded library, so code
// reads as plain driver calls. One that the library lacks is null.
#define GANTRY_DECLARE(name, version, symbol) inline decltype(&::symbol) symbol = nullptr;
GANTRY_EMULATOR_ENTRY_POINTS(GANTRY_DECLARE)
#undef GANTRY_DECLARE

inline std::string emulator_path() {
  return build_root() / "emulator" / "libgantry-emulator.so";
}

/// The library that GANTRY_DRIVER names: `cuda`, a path, or else the emulator.
inline std::string chosen_driver() {
  const char* const variable = std::getenv("GANTRY_DRIVER");
  std::string choice = variable ? variable : "";
  if (choice == "cuda") return "libcuda.so.1";
  if (choice.empty() || choice == "auto" || choice == "emulator") return emulator_path();
  return choice;
}

/// Fills the pointers above, and gives the library's handle.
inline void* load_driver(const std::string& path) {
  void* const library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!library) throw std::runtime_error{dlerror()};
#define GANTRY_LOAD(name, version, symbol) \
  symbol = reinterpret_cast<decltype(symbol)>(dlsym(library, #symbol));
  GANTRY_EMULATOR_ENTRY_POINTS(GANTRY_LOAD)
#undef GANTRY_LOAD
  return library;
}

}  // namespace gantry::testing
