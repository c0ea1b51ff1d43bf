#pragma once

#include <cstdint>

namespace gantry::bench {

/// Calls of operator new so far, on all threads.
std::uint64_t allocations() noexcept;

}  // namespace gantry::bench
