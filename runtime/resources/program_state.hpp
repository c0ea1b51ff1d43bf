#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <gantry/detail/counted.hpp>
#include <gantry/detail/signature.hpp>
#include <gantry/program.hpp>

#include "runtime/resources/device_state.hpp"

namespace gantry::detail {

/// What PTX says about a kernel, and the driver does not.
struct ptx_facts {
  std::vector<parameter_kind> parameter_kinds;
  /// Empty if they are only numbered, as nvcc's are.
  std::vector<std::string> parameter_names;
  std::optional<extent> required_block;
  bool launches_children = false;
};

/// A loaded module.
class program_state final : public counted {
 public:
  program_state(device_state& on, std::string source) : device{on}, origin{std::move(source)} {}

  /// Sorted. Needs the device's context to be current.
  [[nodiscard]] std::vector<std::string> kernel_names() const;

  device_state& device;
  /// For messages: a quoted path, or what kind of thing it was loaded from.
  const std::string origin;
  CUmodule handle = nullptr;
  std::map<std::string, ptx_facts, std::less<>> kernel_facts;

 private:
  ~program_state() override;
};

/// Throws invalid_argument for a program that was moved from.
inline program_state& state_of(const program& code) {
  counted* state = access::state(code).get();
  if (!state) raise(errc::invalid_argument, "this program was moved from");
  return static_cast<program_state&>(*state);
}

}  // namespace gantry::detail
