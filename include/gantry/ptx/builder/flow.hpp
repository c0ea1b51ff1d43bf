#pragma once

#include <string_view>

#include <gantry/ptx/builder/math.hpp>
#include <gantry/ptx/builder/pointer.hpp>

// Branches and loops on the device. Each calls its C++ functions once, to write their code. A C++
// `if` or `for` runs while the code is written instead, and so specialises or unrolls it.
namespace gantry::ptx {

/// Runs `then` on the threads where the condition holds, and `otherwise` on the rest.
inline void if_(value<bool> condition, const detail::block& then,
                const detail::block& otherwise = {}) {
  detail::branch(term_of(condition), then, otherwise);
}

/// Runs `body()` for as long as `holds()` gives true.
template <std::invocable Condition>
void while_(const Condition& holds, const detail::block& body) {
  const auto turn = [&] {
    const value<bool> going = holds();
    detail::leave_loop_unless(term_of(going));
    body();
  };
  detail::loop(turn, {});
}

namespace detail {
void require_positive_step(term step);
}

/// Calls `body(i)` from `begin` up to but not including `end`. Both are read once, and so is the
/// step, which must be positive. The index never wraps, however near `end` is to the largest T.
template <class A, detail::integer T = detail::element_t<A>, std::invocable<value<T>> Body>
void for_(detail::like<T> begin, A&& end, detail::like<T> step, const Body& body) {
  detail::require_no_result<Body, value<T>>();
  using distance = std::make_unsigned_t<T>;
  detail::require_positive_step(term_of(step));
  const value<T> limit = std::forward<A>(end);
  if_(begin < limit, [&] {
    var<T> index{begin};
    const auto next = [&] {
      const value<bool> more = bit_cast<distance>(limit - index) > bit_cast<distance>(step);
      detail::leave_loop_unless(term_of(more));
      index += step;
    };
    detail::loop([&] { body(detail::read(index)); }, next);
  });
}

/// As the other for_, with a step of one.
template <class A, detail::integer T = detail::element_t<A>, std::invocable<value<T>> Body>
void for_(detail::like<T> begin, A&& end, const Body& body) {
  for_(begin, std::forward<A>(end), T{1}, body);
}

/// Leaves the innermost loop. Throws invalid_argument outside one.
void break_();
/// Goes on to the innermost loop's next turn. Throws invalid_argument outside one.
void continue_();

/// Ends the kernel for this thread, or returns from a function that has no result.
inline void return_() {
  detail::give_back(nullptr, {});
}

/// Returns early from a function. Throws invalid_argument unless T is its result's type.
template <class T>
void return_(const detail::held<T>& result) {
  detail::give_back(&detail::holding<T>::passed, detail::term_of(result));
}

/// Faults the device.
inline void trap() {
  detail::perform("trap");
}

/// Any text, as a comment in the PTX.
void comment(std::string_view text);

}  // namespace gantry::ptx
