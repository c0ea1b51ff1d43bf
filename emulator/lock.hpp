#pragma once

// One lock guards all of the driver's bookkeeping. Every function in this folder expects it to be
// held, unless it says otherwise. Kernels, copies, host functions and waits let go of it.
//
// Seen by ThreadSanitizer, that lock would order every thread that calls the driver, and so hide
// the program's races. So the lock and what it guards are kept from the sanitizer, and the order
// that CUDA does promise is stated with `order_from` and `order_after`.

#include <chrono>
#include <condition_variable>
#include <mutex>

#if defined(__SANITIZE_THREAD__)
#define GANTRY_THREAD_SANITIZER
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define GANTRY_THREAD_SANITIZER
#endif
#endif

#ifdef GANTRY_THREAD_SANITIZER
extern "C" {
void AnnotateIgnoreReadsBegin(const char* file, int line);
void AnnotateIgnoreReadsEnd(const char* file, int line);
void AnnotateIgnoreSyncBegin(const char* file, int line);
void AnnotateIgnoreSyncEnd(const char* file, int line);
void AnnotateHappensBefore(const char* file, int line, const volatile void* key);
void AnnotateHappensAfter(const char* file, int line, const volatile void* key);
}
#define GANTRY_ANNOTATE(what, ...) Annotate##what(__FILE__, __LINE__ __VA_OPT__(, ) __VA_ARGS__)
#else
#define GANTRY_ANNOTATE(...) static_cast<void>(0)
#endif

namespace gantry::emulator {

/// ThreadSanitizer sees none of this thread's accesses or synchronisation between these two.
inline void hide_from_sanitizer() {
  GANTRY_ANNOTATE(IgnoreReadsBegin);  // Covers writes as well.
  GANTRY_ANNOTATE(IgnoreSyncBegin);
}

inline void show_to_sanitizer() {
  GANTRY_ANNOTATE(IgnoreSyncEnd);
  GANTRY_ANNOTATE(IgnoreReadsEnd);
}

/// What this thread has done so far comes before any later `order_after` of the same key.
inline void order_from([[maybe_unused]] const void* key) {
  show_to_sanitizer();
  GANTRY_ANNOTATE(HappensBefore, key);
  hide_from_sanitizer();
}

inline void order_after([[maybe_unused]] const void* key) {
  show_to_sanitizer();
  GANTRY_ANNOTATE(HappensAfter, key);
  hide_from_sanitizer();
}

namespace driver_lock {

inline constinit std::mutex mutex;

inline void acquire() {
  hide_from_sanitizer();
  mutex.lock();
}

inline void release() {
  mutex.unlock();
  show_to_sanitizer();
}

/// Lets go of the lock until `signal` is notified, or for no reason.
inline void wait(std::condition_variable& signal) {
  std::unique_lock held{mutex, std::adopt_lock};
  signal.wait(held);
  held.release();
}

/// Lets go of the lock until `done` holds or the time is up. Gives the last answer of `done`.
template <class Predicate>
bool wait_for(std::condition_variable& signal, std::chrono::nanoseconds limit, Predicate done) {
  std::unique_lock held{mutex, std::adopt_lock};
  const bool result = signal.wait_for(held, limit, done);
  held.release();
  return result;
}

}  // namespace driver_lock

template <void (&Enter)(), void (&Leave)()>
struct scoped_calls {
  [[nodiscard]] scoped_calls() { Enter(); }
  scoped_calls(const scoped_calls&) = delete;
  scoped_calls& operator=(const scoped_calls&) = delete;
  ~scoped_calls() { Leave(); }
};

using locked = scoped_calls<driver_lock::acquire, driver_lock::release>;
/// Shared objects must not be copied or dropped in this scope, and any handle may go stale.
using unlocked = scoped_calls<driver_lock::release, driver_lock::acquire>;
using unobserved = scoped_calls<hide_from_sanitizer, show_to_sanitizer>;

}  // namespace gantry::emulator
