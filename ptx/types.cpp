#include "ptx/types.hpp"

#include <array>
#include <cstddef>

namespace gantry::ptx {
namespace {

struct type_row {
  std::string_view name;
  std::uint32_t size;
  type_class kind;
};

using enum type_class;

// Both tables are in the order of their enum.
constexpr auto types = std::to_array<type_row>({
    {"pred", 1, predicate},
    {"b8", 1, bits},
    {"b16", 2, bits},
    {"b32", 4, bits},
    {"b64", 8, bits},
    {"b128", 16, bits},
    {"u8", 1, unsigned_integer},
    {"u16", 2, unsigned_integer},
    {"u32", 4, unsigned_integer},
    {"u64", 8, unsigned_integer},
    {"s8", 1, signed_integer},
    {"s16", 2, signed_integer},
    {"s32", 4, signed_integer},
    {"s64", 8, signed_integer},
    {"f16", 2, floating},
    {"f16x2", 4, floating},
    {"bf16", 2, floating},
    {"bf16x2", 4, floating},
    {"f32", 4, floating},
    {"f64", 8, floating},
    {"texref", 8, opaque},
    {"samplerref", 8, opaque},
    {"surfref", 8, opaque},
});
static_assert(types.size() == static_cast<std::size_t>(scalar_type::surfref) + 1);

constexpr auto spaces =
    std::to_array<std::string_view>({"reg", "param", "local", "shared", "global", "const"});

const type_row& row_of(scalar_type type) {
  return types[static_cast<std::size_t>(type)];
}

}  // namespace

std::string_view name_of(scalar_type type) noexcept {
  return row_of(type).name;
}

std::string_view name_of(state_space space) noexcept {
  return spaces[static_cast<std::size_t>(space)];
}

std::optional<scalar_type> find_type(std::string_view name) noexcept {
  for (std::size_t i = 0; i < types.size(); ++i) {
    if (types[i].name == name) return static_cast<scalar_type>(i);
  }
  return std::nullopt;
}

std::optional<state_space> find_space(std::string_view name) noexcept {
  for (std::size_t i = 0; i < spaces.size(); ++i) {
    if (spaces[i] == name) return static_cast<state_space>(i);
  }
  return std::nullopt;
}

std::uint32_t size_of(scalar_type type) noexcept {
  return row_of(type).size;
}

type_class class_of(scalar_type type) noexcept {
  return row_of(type).kind;
}

}  // namespace gantry::ptx
