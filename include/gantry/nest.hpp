#pragma once

#include <gantry/detail/nest_state.hpp>

namespace gantry {

/// A grid's place in a tree of nested launches: the first parameter of a kernel that spawns.
/// Gantry fills it in, so it is never among the arguments of a launch or a spawn.
struct nest {
  detail::nest_state state;
};

}  // namespace gantry
