#pragma once

// What every driver function does around its own work: count the call, fail it if a test asked
// for that, check that it may be made at all, take the lock, and turn a refusal into a code.

#include <array>
#include <cstddef>
#include <optional>
#include <string_view>
#include <type_traits>

#include "emulator/api/entry_points.hpp"
#include "emulator/lock.hpp"
#include "emulator/refusal.hpp"

namespace gantry::emulator {

#define GANTRY_NAME(name, version, symbol) #name,
inline constexpr const char* call_names[] = {GANTRY_EMULATOR_ENTRY_POINTS(GANTRY_NAME)};
#undef GANTRY_NAME

/// All forms of a function share the index of the first.
constexpr std::optional<std::size_t> find_call(std::string_view name) {
  for (std::size_t index = 0; index < std::size(call_names); ++index) {
    if (name == call_names[index]) return index;
  }
  return std::nullopt;
}

/// A base name. One that is not among the entry points does not compile.
struct call_name {
  consteval call_name(const char* name) : index{find_call(name).value()} {}

  std::size_t index;
};

/// Refers to a callable that returns a code, or nothing for success.
class call_body {
 public:
  template <class Body>
  call_body(const Body& body) : body_{&body}, run_{run<Body>} {}

  CUresult operator()() const { return run_(body_); }

 private:
  template <class Body>
  static CUresult run(const void* erased) {
    const Body& body = *static_cast<const Body*>(erased);
    if constexpr (std::is_void_v<decltype(body())>) {
      body();
      return CUDA_SUCCESS;
    } else {
      return body();
    }
  }

  const void* body_;
  CUresult (*run_)(const void*);
};

/// Runs `body` under the lock, if the driver is initialised.
CUresult call(call_name name, call_body body) noexcept;
/// Runs `body` without the lock, whatever state the driver or the process is in.
CUresult stateless_call(call_name name, call_body body) noexcept;

}  // namespace gantry::emulator
