#pragma once

#include <compare>
#include <optional>
#include <span>
#include <string_view>

namespace gantry::ptx {

/// A version of the PTX language, as in `.version`.
struct isa_version {
  unsigned major = 0;  ///< The 8 of 8.7.
  unsigned minor = 0;  ///< The 7 of 8.7.

  /// An older version is less.
  friend auto operator<=>(const isa_version&, const isa_version&) = default;
};

/// A kind of GPU, as in `.target`. Get one from parse_target, find_target or known_targets.
struct target {
  std::string_view name;      ///< Such as "sm_90a".
  unsigned architecture = 0;  ///< Such as 90.
  isa_version least_isa;      ///< The first version that may name it.
};

/// The current targets, oldest first.
[[nodiscard]] std::span<const target> known_targets() noexcept;

/// Looks a name up. It also finds retired names such as sm_101, and takes compute_80 for sm_80.
[[nodiscard]] std::optional<target> find_target(std::string_view name) noexcept;

/// As find_target, but for an unknown name it throws invalid_argument, with the nearest known one.
[[nodiscard]] target parse_target(std::string_view name);

}  // namespace gantry::ptx
