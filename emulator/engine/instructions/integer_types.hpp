#pragma once

#include <string>
#include <type_traits>

#include "emulator/engine/lane_function.hpp"

namespace gantry::emulator {

__extension__ using u128 = unsigned __int128;
__extension__ using s128 = __int128;

template <class T>
inline constexpr u32 bits_in = sizeof(T) * 8;

/// The integer of twice the size.
template <class T>
using twice = std::conditional_t<
    std::is_signed_v<T>,
    std::conditional_t<sizeof(T) == 2, s32, std::conditional_t<sizeof(T) == 4, s64, s128>>,
    std::conditional_t<sizeof(T) == 2, u32, std::conditional_t<sizeof(T) == 4, u64, u128>>>;

/// PTX's name for `T`, such as "s32".
template <class T>
constexpr const char* type_name() {
  constexpr std::array<std::array<const char*, 4>, 3> names{
      {{"u8", "u16", "u32", "u64"}, {"s8", "s16", "s32", "s64"}, {"", "", "f32", "f64"}}};
  return names[std::is_floating_point_v<T> ? 2 : std::is_signed_v<T>][std::countr_zero(sizeof(T))];
}

/// A vector loop for 32 and 64 bits. Narrower types are rare, and wrap too soon to be linear.
template <class T, class F>
lane_function vector_if_common(F lambda, linearity rule = linearity::none) {
  if constexpr (sizeof(T) >= 4) {
    return vector(lambda, rule);
  } else {
    return scalar(lambda);
  }
}

}  // namespace gantry::emulator
