#pragma once

#include "tests/interleavings/explorer/explorer.hpp"

// Where in Gantry the subject is: for planting a bug there, and for telling how a run failed.
namespace gantry::interleavings {

/// The exit status of the process that runs one search.
enum class verdict { passed, failed = 10, misused };

/// The bug of this search, if any.
inline const planted_bug* planted = nullptr;

/// Frames above this address are not the current thread's.
inline const void* stack_top = nullptr;

/// Whether the planted bug is of this kind, and is in the function that has called the hook.
bool is_damaged(damage kind);

void forget_steps();
/// `what` must be a literal.
void note_step(const char* what, const void* object);

[[noreturn]] void report_success(unsigned long runs);
[[noreturn]] void report_failure(const char* why);
/// The check itself is at fault.
[[noreturn]] void report_misuse(const char* why);

}  // namespace gantry::interleavings
