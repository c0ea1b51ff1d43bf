#pragma once

#include <algorithm>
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
  std::uint64_t word = 0;
  if (bytes.size() < sizeof word) {
    for (const std::byte each : bytes) word = word << 8 | static_cast<std::uint64_t>(each);
    return mix(hash, word);
  }
  // The last word may overlap the one before it.
  for (std::size_t at = 0; at < bytes.size(); at += sizeof word) {
    std::memcpy(&word, &bytes[std::min(at, bytes.size() - sizeof word)], sizeof word);
    hash = mix(hash, word);
  }
  return hash;
}

}  // namespace gantry::detail
