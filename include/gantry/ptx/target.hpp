#pragma once

#include <compare>
#include <optional>
#include <span>
#include <string_view>

namespace gantry::ptx {

struct isa_version {
  unsigned major = 0;
  unsigned minor = 0;

  friend auto operator<=>(const isa_version&, const isa_version&) = default;
};

struct target {
  std::string_view name;  ///< Such as "sm_90a".
  unsigned architecture;  ///< Such as 90.
  isa_version least_isa;  ///< The first version that may name it.
};

/// Oldest first.
[[nodiscard]] std::span<const target> known_targets() noexcept;

/// Also finds retired names such as sm_101, and takes compute_80 for sm_80.
[[nodiscard]] std::optional<target> find_target(std::string_view name) noexcept;

/// Throws invalid_argument for an unknown name, and gives the nearest known one.
[[nodiscard]] target parse_target(std::string_view name);

}  // namespace gantry::ptx
