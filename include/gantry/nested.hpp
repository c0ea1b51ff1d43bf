#pragma once

#include <gantry/nest.hpp>
#include <gantry/shape.hpp>

namespace gantry {

/// What a tree of launches may do. The parent has depth 0.
struct nested_limits {
  /// The depth of the deepest child: 1 to 24.
  unsigned max_depth = 4;
  /// Children above this depth run side by side. From it on, each one's whole subtree ends before
  /// its next sibling starts. At most max_depth.
  unsigned sync_depth = max_depth < 2 ? max_depth : 2;
  /// The tree's budget of pending launches: 1 to 1,000,000.
  unsigned max_pending = 2048;
  /// The shape of a child for which the spawn gives none.
  unsigned child_blocks = 128;
  unsigned child_threads = 256;
  /// At most 48 KiB.
  unsigned child_shared_bytes = 0;
};

/// In place of a shape: launches a kernel whose first parameter is a `nest`. Its future ends when
/// the whole tree has, and fails with nested_limit if a spawn did.
struct nested {
  shape geometry;
  nested_limits limits{};
};

}  // namespace gantry
