// What GCC calls in place of each memory access, under -fsanitize=thread.

#include <functional>

#include "tests/interleavings/explorer/actor.hpp"
#include "tests/interleavings/explorer/memory.hpp"
#include "tests/interleavings/explorer/model.hpp"
#include "tests/interleavings/explorer/report.hpp"
#include "tests/interleavings/explorer/threads.hpp"

namespace gantry::interleavings {
namespace {

using order = std::memory_order;

void touch(void (*check)(const void*), const void* address, std::size_t size = 1) {
  if (acting != actor::subject) return;
  const acting_as hook{actor::explorer};
  // A range is a copy of a struct, whose members mostly start at multiples of this.
  for (std::size_t offset = 0; offset < size; offset += 4)
    check(static_cast<const std::byte*>(address) + offset);
}

/// Returns the order, as the planted bug leaves it.
order begin_atomic(const char* what, const void* address, order given) {
  threads::step(what, address);
  memory::check_read(address);  // It races only with its construction and its end.
  return is_damaged(damage::relaxed) ? order::relaxed : given;
}

template <class Word>
Word load(const Word* at, order given) {
  if (acting != actor::subject) return *at;
  const acting_as hook{actor::explorer};
  const order used = begin_atomic("load", at, given);
  if (is_damaged(damage::unread)) return static_cast<Word>(model::first_value({at, *at}));
  return static_cast<Word>(model::load({at, *at}, used));
}

template <class Word>
void store(Word* at, Word value, order given) {
  if (acting == actor::subject) {
    const acting_as hook{actor::explorer};
    const order used = begin_atomic("store", at, given);
    if (is_damaged(damage::unwritten)) return;
    model::store({at, *at}, value, used);
  }
  *at = value;
}

/// The second half of a read-modify-write.
template <class Word>
void write_back(Word* at, Word value, order used) {
  if (is_damaged(damage::unwritten)) return;
  if (is_damaged(damage::split)) threads::step("store", at);
  model::update({at, *at}, value, used);
  *at = value;
}

template <class Word, class Combine>
Word update(Word* at, Word operand, order given, Combine combine) {
  if (acting != actor::subject) return std::exchange(*at, static_cast<Word>(combine(*at, operand)));
  const acting_as hook{actor::explorer};
  const order used = begin_atomic("update", at, given);
  const Word before = *at;
  write_back(at, static_cast<Word>(combine(before, operand)), used);
  return before;
}

enum class strength : bool { weak, strong };

template <class Word>
bool compare_exchange(Word* at, Word* expected, Word value, order given, order on_failure,
                      strength kind) {
  if (acting != actor::subject)
    return __atomic_compare_exchange_n(at, expected, value, false, 0, 0);
  const acting_as hook{actor::explorer};
  const order used = begin_atomic("compare", at, given);
  memory::check_read(expected);
  if (*at == *expected && (kind == strength::strong || !model::choose())) {
    write_back(at, value, used);
    return true;
  }
  model::load_newest({at, *at}, used == order::relaxed ? used : on_failure);
  memory::check_write(expected);
  *expected = *at;
  return false;
}

constexpr auto replace = [](auto /*before*/, auto operand) { return operand; };

}  // namespace

#define GANTRY_PLAIN_HOOKS(bytes)           \
  void __tsan_read##bytes(const void* at) { \
    touch(memory::check_read, at);          \
  }                                         \
  void __tsan_write##bytes(void* at) {      \
    touch(memory::check_write, at);         \
  }

#define GANTRY_UPDATE_HOOK(bits, Word, name, combine)                      \
  Word __tsan_atomic##bits##_##name(Word* at, Word operand, order given) { \
    return update(at, operand, given, combine);                            \
  }

#define GANTRY_COMPARE_HOOK(bits, Word, kind)                                              \
  bool __tsan_atomic##bits##_compare_exchange_##kind(Word* at, Word* expected, Word value, \
                                                     order given, order on_failure) {      \
    return compare_exchange(at, expected, value, given, on_failure, strength::kind);       \
  }

#define GANTRY_ATOMIC_HOOKS(bits, Word)                                 \
  Word __tsan_atomic##bits##_load(const Word* at, order given) {        \
    return load(at, given);                                             \
  }                                                                     \
  void __tsan_atomic##bits##_store(Word* at, Word value, order given) { \
    store(at, value, given);                                            \
  }                                                                     \
  GANTRY_UPDATE_HOOK(bits, Word, exchange, replace)                     \
  GANTRY_UPDATE_HOOK(bits, Word, fetch_add, std::plus{})                \
  GANTRY_UPDATE_HOOK(bits, Word, fetch_sub, std::minus{})               \
  GANTRY_UPDATE_HOOK(bits, Word, fetch_and, std::bit_and{})             \
  GANTRY_UPDATE_HOOK(bits, Word, fetch_or, std::bit_or{})               \
  GANTRY_COMPARE_HOOK(bits, Word, weak)                                 \
  GANTRY_COMPARE_HOOK(bits, Word, strong)

extern "C" {

GANTRY_PLAIN_HOOKS(1)
GANTRY_PLAIN_HOOKS(2)
GANTRY_PLAIN_HOOKS(4)
GANTRY_PLAIN_HOOKS(8)
GANTRY_PLAIN_HOOKS(16)
GANTRY_ATOMIC_HOOKS(8, std::uint8_t)
GANTRY_ATOMIC_HOOKS(32, std::uint32_t)
GANTRY_ATOMIC_HOOKS(64, std::uint64_t)

void __tsan_init() {}

void __tsan_read_range(const void* at, std::size_t size) {
  touch(memory::check_read, at, size);
}

void __tsan_write_range(void* at, std::size_t size) {
  touch(memory::check_write, at, size);
}

void __tsan_vptr_update(void** at, void* table) {
  if (*at != table) touch(memory::check_write, at);
}

void __tsan_atomic_thread_fence(order given) {
  if (acting != actor::subject) return;
  const acting_as hook{actor::explorer};
  model::fence(given);
}

}  // extern "C"

}  // namespace gantry::interleavings
