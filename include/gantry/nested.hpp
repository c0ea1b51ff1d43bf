#pragma once

#include <gantry/nest.hpp>
#include <gantry/shape.hpp>

namespace gantry {

/// What a tree of launches may do. The parent has depth 0.
struct nested_limits {
  /// The depth of the deepest child: 1 to 24.
  unsigned max_depth = 4;
  /// Children at a smaller depth run side by side. From it on, each one's whole subtree ends before
  /// its next sibling starts. At most max_depth. The default is 2, or max_depth if that is less.
  unsigned sync_depth = max_depth < 2 ? max_depth : 2;
  /// The tree's budget of pending launches: 1 to 1,000,000.
  unsigned max_pending = 2048;
  /// The blocks of a child that has the default shape.
  unsigned child_blocks = 128;
  /// The threads in each of that child's blocks.
  unsigned child_threads = 256;
  /// The dynamic shared memory of each of those blocks: at most 48 KiB.
  unsigned child_shared_bytes = 0;
};

/// In place of a shape: launches a kernel whose first parameter is a `nest`. Its future ends when
/// the whole tree has, and fails with nested_limit if a spawn did.
struct nested {
  /// The parent's.
  shape geometry;
  /// One that is out of range makes the launch throw invalid_launch.
  nested_limits limits{};
};

}  // namespace gantry
