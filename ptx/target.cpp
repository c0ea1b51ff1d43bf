#include <gantry/ptx/target.hpp>

#include <algorithm>
#include <array>

#include <gantry/error.hpp>

#include "ptx/spelling.hpp"

namespace gantry::ptx {
namespace {

constexpr auto targets = std::to_array<target>({
    {"sm_20", 20, {2, 0}},   {"sm_30", 30, {3, 0}},    {"sm_32", 32, {4, 0}},
    {"sm_35", 35, {3, 1}},   {"sm_37", 37, {4, 1}},    {"sm_50", 50, {4, 0}},
    {"sm_52", 52, {4, 1}},   {"sm_53", 53, {4, 2}},    {"sm_60", 60, {5, 0}},
    {"sm_61", 61, {5, 0}},   {"sm_62", 62, {5, 0}},    {"sm_70", 70, {6, 0}},
    {"sm_72", 72, {6, 1}},   {"sm_75", 75, {6, 3}},    {"sm_80", 80, {7, 0}},
    {"sm_86", 86, {7, 1}},   {"sm_87", 87, {7, 4}},    {"sm_88", 88, {7, 3}},
    {"sm_89", 89, {7, 8}},   {"sm_90", 90, {7, 8}},    {"sm_90a", 90, {8, 0}},
    {"sm_100", 100, {8, 6}}, {"sm_100a", 100, {8, 6}}, {"sm_100f", 100, {8, 8}},
    {"sm_103", 103, {8, 8}}, {"sm_103a", 103, {8, 8}}, {"sm_103f", 103, {8, 8}},
    {"sm_110", 110, {9, 0}}, {"sm_110a", 110, {9, 0}}, {"sm_110f", 110, {9, 0}},
    {"sm_120", 120, {8, 7}}, {"sm_120a", 120, {8, 7}}, {"sm_120f", 120, {8, 8}},
    {"sm_121", 121, {8, 8}}, {"sm_121a", 121, {8, 8}}, {"sm_121f", 121, {8, 8}},
});

// ptxas still reads these in a file, but makes code for none of them.
constexpr auto retired_targets = std::to_array<target>({
    {"sm_10", 10, {1, 0}},
    {"sm_11", 11, {1, 0}},
    {"sm_12", 12, {1, 2}},
    {"sm_13", 13, {1, 2}},
    {"sm_21", 21, {2, 0}},
    {"sm_82", 82, {6, 2}},
    {"sm_101", 101, {8, 6}},
    {"sm_101a", 101, {8, 6}},
    {"sm_101f", 101, {8, 8}},
});

}  // namespace

std::span<const target> known_targets() noexcept {
  return targets;
}

std::optional<target> find_target(std::string_view name) noexcept {
  if (!name.starts_with("sm_") && !name.starts_with("compute_")) return std::nullopt;
  name.remove_prefix(name.find('_'));
  for (const std::span<const target> list : {known_targets(), {retired_targets}}) {
    for (const target& known : list) {
      if (known.name.substr(2) == name) return known;
    }
  }
  return std::nullopt;
}

std::string describe_unknown_target(std::string_view name) {
  // The number counts first, and then the spelling.
  int number = 0;
  for (const char c : name) {
    if (c >= '0' && c <= '9' && number < 1000) number = number * 10 + (c - '0');
  }
  const target nearest = std::ranges::min(targets, {}, [&](const target& known) {
    return std::pair{std::abs(static_cast<int>(known.architecture) - number),
                     edit_distance(name, known.name)};
  });
  return "unknown target '" + excerpt(name) + "'; the nearest known one is " +
         std::string{nearest.name};
}

target parse_target(std::string_view name) {
  if (const std::optional<target> known = find_target(name)) return *known;
  throw error{errc::invalid_argument, describe_unknown_target(name)};
}

}  // namespace gantry::ptx
