#pragma once

#include <gantry/detail/nest_state.hpp>

namespace gantry {

namespace detail {
struct nest_access;
}

/// A grid's place in a tree of nested launches: the first parameter of a kernel that spawns.
/// Gantry fills it in, so it is never among the arguments of a launch or a spawn.
class nest {
  friend detail::nest_access;

  detail::nest_state state_;
};

}  // namespace gantry
