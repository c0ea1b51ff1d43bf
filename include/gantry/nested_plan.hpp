#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>
#include <vector>

#include <gantry/nested.hpp>

namespace gantry {

/// The worst that a nested launch can come to. It only advises: the budget on the device decides.
/// A count too large for 64 bits is UINT64_MAX.
struct nested_plan {
  /// Those that the plan is for.
  nested_limits limits;
  /// The launches at each depth, starting with the parent's 1.
  std::vector<std::uint64_t> launches;
  /// The most slots of the budget that the tree can take.
  std::uint64_t peak_pending = 0;
  /// Device memory that Gantry takes while the tree runs, apart from the driver's launch pool.
  std::size_t reserved_bytes = 0;

  /// Whether the budget covers even the worst case.
  [[nodiscard]] bool fits() const noexcept { return peak_pending <= limits.max_pending; }
};

/// Works out the worst case, in which each grid makes `fan_out` spawns and joins. Without that
/// number, every thread spawns one child of the default shape. Throws invalid_launch for a limit
/// out of range. Thread-safe.
[[nodiscard]] nested_plan plan(const nested& launch, std::optional<std::uint64_t> fan_out = {});

/// The plan as text for people, depth by depth.
[[nodiscard]] std::string to_string(const nested_plan& worst);
/// Writes to_string(worst).
std::ostream& operator<<(std::ostream& out, const nested_plan& worst);

}  // namespace gantry
