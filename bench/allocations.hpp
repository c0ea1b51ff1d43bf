#pragma once

#include <cstdint>

namespace gantry::bench {

/// Calls of operator new so far, on all threads.
std::uint64_t allocations() noexcept;
/// The same on the calling thread.
std::uint64_t own_allocations() noexcept;

}  // namespace gantry::bench
