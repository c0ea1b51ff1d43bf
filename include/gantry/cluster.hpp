#pragma once

#include <gantry/shape.hpp>

namespace gantry {

/// In place of a shape, on sm_90 and later: the blocks run in groups that can wait for each other
/// and reach each other's shared memory.
struct cluster {
  /// The whole grid, in blocks and not in clusters.
  shape geometry;
  /// In blocks. It must divide the grid on each axis.
  extent size;
};

}  // namespace gantry
