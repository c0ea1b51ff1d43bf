#pragma once

// How many blocks of a kernel the device holds at once, and the launches that depend on it.

#include <cstdint>

#include "emulator/command.hpp"
#include "emulator/module.hpp"

namespace gantry::emulator {

/// Zero if such a block cannot be launched.
std::uint32_t blocks_per_multiprocessor(const function& launched, std::uint64_t threads,
                                        std::uint64_t dynamic_shared_bytes);

/// The most blocks that a cluster of this kernel may have.
std::uint32_t largest_cluster(const function& launched);

/// The cluster that a launch gets, from the one that it asks for and the kernel's own. Refuses one
/// that the kernel cannot have.
std::optional<extent> choose_cluster(const function& launched, std::optional<extent> asked);

/// A graph's node is made before its attributes are set, so it may lack its cluster for a while.
enum class missing_cluster { allowed, refused };

/// Checks a launch against its attributes and its kernel's, and sets `what.cluster`.
void apply_attributes(const function& launched, launch_command& what, missing_cluster missing);

/// Refuses a launch with no cluster if the kernel needs one.
void check_has_cluster(const launch_command& what);

/// Checks the sizes alone.
void check_shape(const function& launched, extent grid, extent block, std::uint32_t shared_bytes);

/// The same for a launch from the device. Needs no lock.
device_error check_child_shape(const kernel_info& child, extent grid, extent block,
                               std::uint32_t shared_bytes);

}  // namespace gantry::emulator
