#pragma once

#include <functional>
#include <initializer_list>
#include <span>
#include <vector>

// Runs compiled code in every order that a bound allows, under Relacy's model of weak memory.
//
// The code is compiled with -fsanitize=thread, which turns each memory access into a call, and is
// linked with this library in the sanitizer's place. So it needs no change to be checked.
namespace gantry::interleavings {

/// What a planted bug does to the operations of one function.
enum class damage {
  relaxed,    ///< Its atomics order nothing.
  split,      ///< Each read-modify-write is a load and then a store.
  unread,     ///< Its loads give the atomic's first value, as if the check were left out.
  unwritten,  ///< Its atomics change nothing, and it posts no semaphore.
  unlocked,   ///< It takes no lock.
};

struct planted_bug {
  damage kind;
  /// The end of the function's name, without template arguments: "crew::leave".
  const char* in;
  /// If given, only while this function is among the callers.
  const char* under = nullptr;
};

struct check {
  const char* name;
  /// Makes the objects, and then calls explore.
  void (*set_up)();
  /// The most departures from the plain order in one run. A departure is a switch to a thread whose
  /// turn it is not, a load of a stale value, a spurious failure, or a by_chance that is true.
  unsigned bound;
  std::vector<planted_bug> bugs;
};

inline constexpr unsigned unbounded = 1000;

/// Runs `threads` beside those that the set-up has started, and `last` once they have all ended.
/// Each run starts from the memory as it is now, the caller's locals included.
[[noreturn]] void explore(
    std::initializer_list<std::function<void()>> threads,
    const std::function<void()>& last = [] {});

/// Fails the check, and shows the steps that led there.
void require(bool holds, const char* promise);

/// Both answers are explored.
bool by_chance();

/// Runs the checks whose names contain `filter`, each with its bound raised by `deeper`. True if
/// all of them pass as they are, and fail with each of their bugs.
bool run_checks(std::span<const check> checks, const char* filter, unsigned deeper);

}  // namespace gantry::interleavings
