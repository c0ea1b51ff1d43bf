#pragma once

#include <cstdint>
#include <cstring>
#include <span>

// A quick hash for hints. Whatever it finds is compared in full before it is used.
namespace gantry::detail {

constexpr std::uint64_t mix(std::uint64_t hash, std::uint64_t value) noexcept {
  hash = (hash ^ value) * 0x9e37'79b9'7f4a'7c15 + 1;
  return hash ^ hash >> 29;
}

inline std::uint64_t mix(std::uint64_t hash, std::span<const std::byte> bytes) noexcept {
  for (std::uint64_t word = 0; bytes.size() >= sizeof word; bytes = bytes.subspan(sizeof word)) {
    std::memcpy(&word, bytes.data(), sizeof word);
    hash = mix(hash, word);
  }
  std::uint64_t rest = 0;
  for (const std::byte each : bytes) rest = rest << 8 | static_cast<std::uint64_t>(each);
  return mix(hash, rest);
}

}  // namespace gantry::detail
