#pragma once

#include <chrono>
#include <functional>

// The subject's threads. Each call that may switch threads is noted as a step, for the report.
namespace gantry::interleavings::threads {

/// For a thread that the set-up starts. A run does not wait for it to end. Returns its index.
int add(std::function<void()> body);
void join(int thread);

void step(const char* what, const void* object);
void yield();
void park(const void* reason);

/// The subject's clock, which only its readings and timeouts move.
inline std::chrono::nanoseconds now;

}  // namespace gantry::interleavings::threads
