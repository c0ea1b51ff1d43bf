// The rest of cuda.h, so that any program links and starts. The build lists it from the headers.
// Symbols are given as assembler names, because cuda.h renames them or declares them otherwise.

#include "emulator/api/missing.hpp"

#include <cstdio>

#include "emulator/api/entry_points.hpp"
#include "emulator/driver.hpp"

namespace gantry::emulator {
namespace {

[[gnu::cold, gnu::noinline]] CUresult log_missing_call(const char* name) {
  std::fprintf(stderr, "gantry emulator: %s is not supported\n", name);
  return CUDA_ERROR_NOT_SUPPORTED;
}

}  // namespace

// A function that ignores its arguments can stand in for any, since the caller removes them.
#define GANTRY_MISSING_SYMBOL(symbol)       \
  CUresult missing_##symbol() asm(#symbol); \
  CUresult missing_##symbol() {             \
    return log_missing_call(#symbol);       \
  }
#define GANTRY_PER_THREAD_SYMBOL(symbol, wrapped, parameters, arguments) \
  CUresult per_thread_##symbol parameters asm(#symbol);                  \
  CUresult per_thread_##symbol parameters {                              \
    const per_thread_call scope;                                         \
    return wrapped arguments;                                            \
  }
#define GANTRY_MISSING_FORM(name, version)
#include "missing_calls.inc"
#undef GANTRY_MISSING_SYMBOL
#undef GANTRY_PER_THREAD_SYMBOL
#undef GANTRY_MISSING_FORM

std::span<const entry_point> missing_entry_points() {
#define GANTRY_MISSING_SYMBOL(symbol)
#define GANTRY_PER_THREAD_SYMBOL(symbol, wrapped, parameters, arguments)
#define GANTRY_MISSING_FORM(name, version) \
  {#name, version, reinterpret_cast<void*>(+[] { return log_missing_call(#name); }), nullptr},
  static const entry_point table[] = {
#include "missing_calls.inc"
  };
#undef GANTRY_MISSING_SYMBOL
#undef GANTRY_PER_THREAD_SYMBOL
#undef GANTRY_MISSING_FORM
  return table;
}

}  // namespace gantry::emulator
