#include "bench/allocations.hpp"

#include <atomic>
#include <cstdlib>
#include <new>

namespace {

std::atomic<std::uint64_t> count{0};
thread_local std::uint64_t own_count = 0;

void* counted(void* memory) {
  if (!memory) throw std::bad_alloc{};
  count.fetch_add(1, std::memory_order_relaxed);
  ++own_count;
  return memory;
}

}  // namespace

std::uint64_t gantry::bench::allocations() noexcept {
  return count.load();
}

std::uint64_t gantry::bench::own_allocations() noexcept {
  return own_count;
}

// The array and nothrow forms call these.
void* operator new(std::size_t bytes) {
  return counted(std::malloc(bytes));
}
void* operator new(std::size_t bytes, std::align_val_t alignment) {
  return counted(std::aligned_alloc(static_cast<std::size_t>(alignment), bytes));
}
void operator delete(void* memory) noexcept {
  std::free(memory);
}
void operator delete(void* memory, std::size_t) noexcept {
  std::free(memory);
}
void operator delete(void* memory, std::align_val_t) noexcept {
  std::free(memory);
}
void operator delete(void* memory, std::size_t, std::align_val_t) noexcept {
  std::free(memory);
}
