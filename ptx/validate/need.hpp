#pragma once

#include <string>
#include <string_view>

#include <gantry/ptx/target.hpp>

namespace gantry::ptx {

/// That of a target which Gantry does not know. It is taken to have every feature.
inline constexpr unsigned unknown_architecture = ~0U;

/// What a feature asks of the target and of the ISA version.
struct need {
  need() = default;

  /// "80/7.0" is sm_80 or later with ISA 7.0, and either half may be left out. "90a,100f/8.0" is
  /// sm_90a alone, or a target with a suffix in sm_100's family, from sm_100 on. Views `text`.
  explicit need(std::string_view text);

  [[nodiscard]] bool admits(const target& candidate) const noexcept;

  /// "sm_80+", or "sm_90a or sm_100f".
  [[nodiscard]] std::string describe_targets() const;

  unsigned architecture = 0;
  std::string_view specific;  ///< The list of targets with suffixes, if it has one.
  isa_version isa;
};

/// Whether code for `code` runs on a device, which is named with its `a` if it has one.
[[nodiscard]] bool runs_on(const target& code, const target& device);

}  // namespace gantry::ptx
