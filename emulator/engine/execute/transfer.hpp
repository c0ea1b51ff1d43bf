#pragma once

// The handlers that touch memory. For each, `sources[0] + immediate` is the address.

#include "emulator/engine/code.hpp"

namespace gantry::emulator {

enum class ordering : u8 { weak, acquire_release };

/// Loads one element into each result, zero-extended.
[[nodiscard]] handler load_handler(u32 element_bytes, u32 elements, ordering order);

/// That of one weak 32-bit word, which the shortcuts look for and fall back on.
inline handler plain_word_load() {
  static const handler load = load_handler(4, 1, ordering::weak);
  return load;
}

/// Stores the sources after the first.
[[nodiscard]] handler store_handler(u32 element_bytes, u32 elements, ordering order);

/// Replaces memory with `function(old, sources[1], sources[2])`. The result, if any, gets `old`.
[[nodiscard]] handler atomic_handler(u32 bytes);

}  // namespace gantry::emulator
