#pragma once

namespace gantry::interleavings {

/// Each search has a process of its own, so that a failure can leave its threads where they are.
struct search_settings {
  unsigned bound;
  /// The set-up's locals are below this address.
  void* set_up_top;
};

inline search_settings this_search;

}  // namespace gantry::interleavings
