#include "tests/interleavings/explorer/memory.hpp"

#include <link.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <new>

#include "tests/interleavings/explorer/actor.hpp"
#include "tests/interleavings/explorer/model.hpp"
#include "tests/interleavings/explorer/report.hpp"

/// Where the program's statics start. Those of this library are elsewhere, and are never restored.
extern "C" std::byte data_start[];

namespace gantry::interleavings::memory {
namespace {

using model::history;
using bytes = std::vector<std::byte>;

struct region {
  void watch(std::span<std::byte> all, std::size_t in_use) {
    memory = all;
    saved.assign(all.data(), all.data() + in_use);
    histories.resize(all.size());
  }

  std::span<std::byte> memory;
  bytes saved;
  /// For each byte, of the accesses that start there.
  std::vector<history> histories;
};

/// Nothing in it is used twice in a run, so every use after a free shows.
alignas(4096) std::array<std::byte, 1 << 20> heap;
std::size_t heap_used = 0;

std::array<region, 3> regions;
std::vector<std::span<history>> touched;

struct {
  std::span<std::byte> live;
  bytes initial;
  std::array<bytes, model::most_threads> kept;
  int owner = 0;
} thread_locals;

/// libstdc++ 12's ranges::copy goes byte by byte here, which doubles the time of a run.
void copy(std::span<const std::byte> from, std::span<std::byte> to) {
  std::memcpy(to.data(), from.data(), from.size());
}

/// The loader lists the program first.
int watch_program(dl_phdr_info* program, std::size_t /*size*/, void* /*context*/) {
  for (const auto& segment : std::span{program->dlpi_phdr, program->dlpi_phnum}) {
    auto* const begin = reinterpret_cast<std::byte*>(program->dlpi_addr + segment.p_vaddr);
    std::byte* const end = begin + segment.p_memsz;
    if (segment.p_type == PT_LOAD && begin <= data_start && data_start < end) {
      regions[1].watch({data_start, end}, end - data_start);
    } else if (segment.p_type == PT_TLS) {
      thread_locals.live = {static_cast<std::byte*>(program->dlpi_tls_data), segment.p_memsz};
      thread_locals.initial.assign(begin, begin + segment.p_filesz);
      thread_locals.initial.resize(segment.p_memsz);
    }
  }
  return 1;
}

/// Null for memory that is not watched, such as a thread's stack.
history* history_at(const void* address) {
  for (region& each : regions) {
    const std::size_t offset = reinterpret_cast<std::uintptr_t>(address) -
                               reinterpret_cast<std::uintptr_t>(each.memory.data());
    if (offset < each.memory.size()) return &each.histories[offset];
  }
  return nullptr;
}

[[noreturn]] void refuse(const char* access, const void* address, const char* why) {
  note_step(access, address);
  report_failure(why);
}

void check_access(const void* address, bool (*is_ordered)(history), const char* access) {
  history* const past = history_at(address);
  if (!past) return;
  if (*past == history::freed) refuse(access, address, "freed memory is used");
  if (*past == history::none) {
    *past = model::new_history();
    touched.emplace_back(past, 1);
  }
  if (!is_ordered(*past)) refuse(access, address, "a data race");
}

/// A block's size is kept in front of it.
std::size_t& size_of(void* block) {
  return static_cast<std::size_t*>(block)[-1];
}

void* allocate(std::size_t size, std::size_t alignment) {
  const auto aligned = [&](std::size_t count) { return (count / alignment + 1) * alignment; };
  if (acting == actor::explorer) return std::aligned_alloc(alignment, aligned(size));
  const std::size_t start = aligned(heap_used + sizeof size);
  heap_used = start + size;
  if (heap_used >= heap.size()) report_misuse("the subject's heap is full");
  size_of(&heap[start]) = size;
  return &heap[start];
}

void deallocate(void* block) {
  if (block < heap.data() || block > &heap.back()) return std::free(block);
  if (acting != actor::subject) return;
  const acting_as hook{actor::explorer};
  const std::span<history> all{history_at(block), size_of(block)};
  for (history& each : all) {
    if (each == history::freed) refuse("free", block, "memory is freed twice");
    if (each != history::none && !model::write(each)) refuse("free", block, "a free races a use");
    each = history::freed;
  }
  touched.push_back(all);
}

}  // namespace

void save(void* locals_begin, void* locals_end) {
  regions[0].watch(heap, heap_used);
  dl_iterate_phdr(watch_program, nullptr);
  const std::span locals{static_cast<std::byte*>(locals_begin),
                         static_cast<std::byte*>(locals_end)};
  regions[2].watch(locals, locals.size());
}

void restore() {
  for (const region& each : regions) copy(each.saved, each.memory);
  const std::size_t kept = regions[0].saved.size();
  std::memset(&heap[kept], 0, std::exchange(heap_used, kept) - kept);
  for (const std::span<history> each : touched) std::memset(each.data(), 0, each.size_bytes());
  touched.clear();
  thread_locals.kept.fill(thread_locals.initial);
  copy(thread_locals.initial, thread_locals.live);
}

void check_read(const void* address) {
  check_access(address, model::read, "read");
}

void check_write(const void* address) {
  check_access(address, model::write, "write");
}

void use_thread_locals_of(int thread) {
  auto& [live, initial, kept, owner] = thread_locals;
  if (thread == owner) return;
  copy(live, kept[std::exchange(owner, thread)]);
  copy(kept[thread], live);
}

}  // namespace gantry::interleavings::memory

// The standard library's other forms all end in these.

void* operator new(std::size_t size) {
  return gantry::interleavings::memory::allocate(size, __STDCPP_DEFAULT_NEW_ALIGNMENT__);
}

void* operator new(std::size_t size, std::align_val_t alignment) {
  return gantry::interleavings::memory::allocate(size, static_cast<std::size_t>(alignment));
}

void operator delete(void* block) noexcept {
  gantry::interleavings::memory::deallocate(block);
}

void operator delete(void* block, std::size_t /*size*/) noexcept {
  gantry::interleavings::memory::deallocate(block);
}

void operator delete(void* block, std::align_val_t /*alignment*/) noexcept {
  gantry::interleavings::memory::deallocate(block);
}
