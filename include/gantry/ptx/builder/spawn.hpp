#pragma once

#include <gantry/ptx/builder/entry.hpp>
#include <gantry/ptx/builder/math.hpp>

// Launches from the device. All throw invalid_argument unless the kernel that is being defined has
// a gantry::nest as its first parameter. Every thread that reaches a call makes a launch of its
// own.
namespace gantry::ptx {

struct child_extent {
  value<unsigned> x = 1U;
  value<unsigned> y = 1U;
  value<unsigned> z = 1U;
};

/// A grid with no blocks launches nothing, and counts as a success.
struct child_shape {
  child_extent grid{};
  child_extent block{};
  value<unsigned> shared_bytes = 0U;
};

/// Of this grid. The parent's is 0.
value<unsigned> depth();

/// The launch's child_blocks, child_threads and child_shared_bytes.
child_shape default_child();
/// The same with another number of blocks.
child_shape child_blocks(value<unsigned> blocks);

namespace detail {

enum class spawning : std::uint8_t { must, may, join, reserved_join };

child_shape cover(value<std::uint64_t> threads);
value<bool> launch(spawning how, symbol child, const child_shape& geometry,
                   std::span<const term> arguments);

value<bool> launch_held(spawning how, symbol child, const child_shape& geometry,
                        const auto&... args) {
  const std::array<term, sizeof...(args)> terms{term_of(args)...};
  return launch(how, child, geometry, terms);
}

}  // namespace detail

/// The same with enough blocks for so many threads. A negative count is a shape past the limits.
template <class A, detail::integer = detail::element_t<A>>
child_shape cover(A&& threads) {
  return detail::cover(convert<std::uint64_t>(std::forward<A>(threads)));
}

/// Launches `child`. Past a limit it does not, and the nested launch fails with nested_limit.
template <class... Params>
void spawn(const detail::launchable<Params...>& child, const child_shape& geometry,
           const detail::held<Params>&... args) {
  detail::launch_held(detail::spawning::must, child.id, geometry, args...);
}

/// The same, but past max_depth or max_pending it only gives false.
template <class... Params>
[[nodiscard]] value<bool> try_spawn(const detail::launchable<Params...>& child,
                                    const child_shape& geometry,
                                    const detail::held<Params>&... args) {
  return detail::launch_held(detail::spawning::may, child.id, geometry, args...);
}

/// As spawn, but `child` starts only once this grid, and all that it spawned before, has ended.
template <class... Params>
void join(const detail::launchable<Params...>& child, const child_shape& geometry,
          const detail::held<Params>&... args) {
  detail::launch_held(detail::spawning::join, child.id, geometry, args...);
}

/// Sets a slot aside for one join_reserved of this grid, which no spawn can then take. Gives false
/// past max_depth or max_pending.
[[nodiscard]] value<bool> reserve_join();

template <class... Params>
void join_reserved(const detail::launchable<Params...>& child, const child_shape& geometry,
                   const detail::held<Params>&... args) {
  detail::launch_held(detail::spawning::reserved_join, child.id, geometry, args...);
}

}  // namespace gantry::ptx
