#pragma once

#include <gantry/shape.hpp>

namespace gantry {

/// In place of a shape: all the blocks are on the device at once, so they can wait for each other.
/// fill_device gives the largest such shape, and a larger one throws invalid_launch.
struct cooperative {
  /// No more blocks than fit on the device at once.
  shape geometry;
};

}  // namespace gantry
