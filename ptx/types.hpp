#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace gantry::ptx {

/// The types that a variable or an ordinary instruction can have.
// clang-format off
enum class scalar_type : std::uint8_t {
  pred,
  b8, b16, b32, b64, b128,
  u8, u16, u32, u64,
  s8, s16, s32, s64,
  f16, f16x2, bf16, bf16x2, f32, f64,
  texref, samplerref, surfref,
};
// clang-format on

enum class type_class : std::uint8_t {
  predicate,
  bits,
  unsigned_integer,
  signed_integer,
  floating,
  opaque,
};

enum class state_space : std::uint8_t { reg, param, local, shared, global, constant };

// Names are spelt as in PTX, without the dot.
[[nodiscard]] std::string_view name_of(scalar_type type) noexcept;
[[nodiscard]] std::string_view name_of(state_space space) noexcept;
[[nodiscard]] std::optional<scalar_type> find_type(std::string_view name) noexcept;
[[nodiscard]] std::optional<state_space> find_space(std::string_view name) noexcept;

/// In bytes. A predicate counts as one, and an opaque handle as eight.
[[nodiscard]] std::uint32_t size_of(scalar_type type) noexcept;
[[nodiscard]] type_class class_of(scalar_type type) noexcept;

}  // namespace gantry::ptx
