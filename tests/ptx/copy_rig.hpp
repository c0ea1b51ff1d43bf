#pragma once

// Kernels for testing the copy rewrite. A body goes between a fixed start and a fixed end.

#include <cstdint>
#include <string>
#include <vector>

namespace gantry::ptx::copy_rig {

/// Each thread has 512 bytes of its own at each of these, all 16-byte aligned:
///
/// - `%g`, in global memory;
/// - `%a` and `%b`, in two shared arrays, and `%c` and `%d`, which are two names for a dynamic one.
///
/// `%n` is the next thread's `%a`. `%p` and `%q` differ among the threads. Free to use are the
/// 32-bit `%v<64>`, `%s<4>` and `%i<4>`, the 64-bit `%w<8>` and `%x<4>`, `%h<4>` and `%t<4>`. The
/// kernel's result is `%sum`, and all of its memory.
[[nodiscard]] std::string kernel(const std::string& name, const std::string& body);
[[nodiscard]] std::string module_of(const std::string& kernels);

[[nodiscard]] std::vector<std::uint32_t> result_of(const std::string& text,
                                                   const std::string& name);

/// Runs it with each copy as late as may be, and then with every other one done at once, which
/// shows two copies that race.
[[nodiscard]] bool gives(const std::vector<std::uint32_t>& expected, const std::string& rewritten,
                         const std::string& name);

/// A seeded body that is free of races and faults.
[[nodiscard]] std::string random_body(unsigned seed);

}  // namespace gantry::ptx::copy_rig
