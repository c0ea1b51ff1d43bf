#include "emulator/engine/instructions/small_floats.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace gantry::emulator {
namespace {

struct float_layout {
  std::string_view name;
  u32 storage;
  int exponent_bits;
  int fraction_bits;
  u32 largest;  ///< The bits of the largest finite value. Any above it are infinity or NaN.
  bool has_infinity;
  u32 padding = 0;  ///< Below the fraction.

  [[nodiscard]] u32 sign() const { return 1U << (exponent_bits + fraction_bits); }
  [[nodiscard]] int bias() const { return (1 << (exponent_bits - 1)) - 1; }
};

// In the order of `small_float`.
constexpr auto float_layouts = std::to_array<float_layout>({
    {"f16", 16, 5, 10, 0x7BFF, true},
    {"bf16", 16, 8, 7, 0x7F7F, true},
    {"tf32", 32, 8, 10, 0x3FBFF, true, 13},
    {"e5m2", 8, 5, 2, 0x7B, true},
    {"e4m3", 8, 4, 3, 0x7E, false},
    {"e3m2", 8, 3, 2, 0x1F, false},
    {"e2m3", 8, 2, 3, 0x1F, false},
    {"e2m1", 4, 2, 1, 0x7, false},
    {"ue8m0", 8, 8, 0, 0xFE, false},
});

double power_of_two(int exponent) {
  return std::bit_cast<double>(static_cast<u64>(exponent + 1023) << 52);
}

/// ue8m0 is a bare exponent, with no sign, zero or subnormals.
u32 encode_scale(double magnitude, round_to mode, bool finite) {
  int exponent = 0;
  const double fraction = std::frexp(std::clamp(magnitude, 0x1p-127, 0x1p128), &exponent);
  const int up = mode == round_to::up && fraction != 0.5 ? 1 : 0;
  return static_cast<u32>(std::min(exponent + 126 + up, finite ? 0xFE : 0xFF));
}

}  // namespace

std::optional<small_type> find_small_type(std::string_view name) {
  const bool pair = name.ends_with("x2");
  if (pair) name.remove_suffix(2);
  const auto* found = std::ranges::find(float_layouts, name, &float_layout::name);
  if (found == float_layouts.end() || (pair && found->storage > 16)) return std::nullopt;
  return small_type{static_cast<small_float>(found - float_layouts.begin()), pair};
}

u32 storage_bits(small_float format) {
  return float_layouts[static_cast<u8>(format)].storage;
}

double decode_small(u32 bits, small_float format) {
  using limits = std::numeric_limits<double>;
  const float_layout& layout = float_layouts[static_cast<u8>(format)];
  bits >>= layout.padding;
  const u32 magnitude = bits & (layout.sign() - 1);
  const bool infinite = layout.has_infinity && magnitude == layout.largest + 1;
  if (magnitude > layout.largest && !infinite) return limits::quiet_NaN();
  if (format == small_float::ue8m0) return power_of_two(static_cast<int>(magnitude) - 127);
  const int exponent = std::max(static_cast<int>(magnitude >> layout.fraction_bits), 1);
  const u32 significand = magnitude - (static_cast<u32>(exponent - 1) << layout.fraction_bits);
  const double value =
      infinite ? limits::infinity()
               : significand * power_of_two(exponent - layout.bias() - layout.fraction_bits);
  return (bits & layout.sign()) != 0 ? -value : value;
}

u32 encode_small(double value, small_float format, round_to mode, bool finite) {
  const float_layout& layout = float_layouts[static_cast<u8>(format)];
  if (std::isnan(value)) return (layout.sign() - 1) << layout.padding;
  if (format == small_float::ue8m0) return encode_scale(std::abs(value), mode, finite);
  const bool negative = std::signbit(value);
  const bool nearest = mode == round_to::nearest_even || mode == round_to::nearest_away;
  const bool outward = mode == (negative ? round_to::down : round_to::up);
  const double magnitude = std::min(std::abs(value), 0x1p129);  // Beyond every format.
  const int exponent =
      std::max(static_cast<int>(std::bit_cast<u64>(magnitude) >> 52) - 1023, 1 - layout.bias());
  const double steps = magnitude * power_of_two(layout.fraction_bits - exponent);
  auto bits = static_cast<u32>(steps);
  const double rest = steps - bits;
  const bool tie_goes_out = mode == round_to::nearest_away || bits % 2 != 0;
  if (nearest ? rest > 0.5 || (rest == 0.5 && tie_goes_out) : outward && rest > 0) ++bits;
  bits += static_cast<u32>(exponent + layout.bias() - 1) << layout.fraction_bits;
  const bool may_overflow =
      layout.has_infinity && !finite && (nearest || outward || std::isinf(value));
  bits = std::min(bits, layout.largest + (may_overflow ? 1 : 0));
  return (negative ? bits | layout.sign() : bits) << layout.padding;
}

}  // namespace gantry::emulator
