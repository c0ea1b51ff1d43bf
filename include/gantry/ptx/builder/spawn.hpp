#pragma once

#include <gantry/ptx/builder/entry.hpp>
#include <gantry/ptx/builder/math.hpp>

// Launches from the device. All throw invalid_argument unless the kernel that is being defined has
// a gantry::nest as its first parameter.
// Every thread that reaches a call makes a launch of its own.
namespace gantry::ptx {

/// The size of a child's grid in blocks, or of its block in threads.
struct child_extent {
  value<unsigned> x = 1U;  ///< The width.
  value<unsigned> y = 1U;  ///< The height.
  value<unsigned> z = 1U;  ///< The depth.
};

/// How a child is launched. A grid with no blocks launches nothing, and counts as a success.
struct child_shape {
  child_extent grid{};                ///< In blocks.
  child_extent block{};               ///< In threads.
  value<unsigned> shared_bytes = 0U;  ///< Dynamic, for each block: at most 48 KiB.
};

/// How deep this grid is in its tree. The parent's depth is 0.
value<unsigned> depth();

/// The shape that the launch's nested_limits give.
child_shape default_child();
/// As default_child, with another number of blocks.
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

/// As child_blocks, with enough blocks for so many threads. A negative count is a shape past the
/// limits.
template <class A, detail::integer = detail::element_t<A>>
child_shape cover(A&& threads) {
  return detail::cover(convert<std::uint64_t>(std::forward<A>(threads)));
}

/// Launches `child`. Past a limit it does not, and the nested launch fails with nested_limit.
template <class... Params>
void spawn(const detail::launchable<Params...>& child, const child_shape& geometry,
           const detail::held<Params>&... args) {
  detail::launch_held(detail::spawning::must, detail::access::state(child), geometry, args...);
}

/// As spawn, but past max_depth or max_pending it only gives false.
template <class... Params>
[[nodiscard]] value<bool> try_spawn(const detail::launchable<Params...>& child,
                                    const child_shape& geometry,
                                    const detail::held<Params>&... args) {
  return detail::launch_held(detail::spawning::may, detail::access::state(child), geometry,
                             args...);
}

/// As spawn, but `child` starts only once this grid, and all that it spawned before, has ended.
template <class... Params>
void join(const detail::launchable<Params...>& child, const child_shape& geometry,
          const detail::held<Params>&... args) {
  detail::launch_held(detail::spawning::join, detail::access::state(child), geometry, args...);
}

/// Sets a slot aside for one join_reserved of this grid, which no spawn can then take. Gives false
/// past max_depth or max_pending.
[[nodiscard]] value<bool> reserve_join();

/// As join, in the slot that reserve_join set aside. Call it once for each reserve_join that gave
/// true.
template <class... Params>
void join_reserved(const detail::launchable<Params...>& child, const child_shape& geometry,
                   const detail::held<Params>&... args) {
  detail::launch_held(detail::spawning::reserved_join, detail::access::state(child), geometry,
                      args...);
}

}  // namespace gantry::ptx
