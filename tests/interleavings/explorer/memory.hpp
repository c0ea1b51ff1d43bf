#pragma once

#include <cstddef>

// The subject's memory: its heap, its statics and its set-up's locals. Each run starts from a copy
// of them, and every access to them is checked.
namespace gantry::interleavings::memory {

/// Takes the copy. The two addresses enclose the set-up's locals.
void save(void* locals_begin, void* locals_end);
void restore();

/// Fails the check on a data race, or if the memory has been freed.
void check_read(const void* address);
void check_write(const void* address);

/// Relacy's threads share one real thread, so each one's thread_local variables are swapped in.
void use_thread_locals_of(int thread);

}  // namespace gantry::interleavings::memory
