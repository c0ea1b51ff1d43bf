#include "runtime/operations/node_pool.hpp"

#include <array>
#include <new>

#include "runtime/driver/process.hpp"
#include "runtime/operations/bounded_ring.hpp"

namespace gantry::detail {
namespace {

constexpr std::array<std::size_t, 3> node_bytes{256, 1024, 4096};
constexpr std::size_t magazine_bytes = 8192;
constexpr std::size_t depot_magazines = 2048;

// AddressSanitizer can only see a use after free if the node is really freed.
#ifdef __SANITIZE_ADDRESS__
constexpr std::size_t largest_pooled = 0;
#else
constexpr std::size_t largest_pooled = node_bytes.back();
#endif

struct spare {
  spare* next;
};

struct magazine {
  spare* top;
  std::size_t bytes;
};

/// Plain data, so that it is still usable while a thread's other objects are being destroyed.
struct thread_cache {
  std::array<magazine, node_bytes.size()> magazines;
  /// Zero before the first use and after the thread's end, when nothing may be kept.
  std::size_t capacity;
  bool ended;
};

thread_local constinit thread_cache cache{};

bounded_ring<spare, depot_magazines>& depot(std::size_t size_class) {
  using depots = std::array<bounded_ring<spare, depot_magazines>, node_bytes.size()>;
  static auto& all = immortal<depots>();
  return all[size_class];
}

void delete_all(spare* node) noexcept {
  while (node) ::operator delete(std::exchange(node, node->next));
}

struct cache_guard {
  ~cache_guard() {
    for (const magazine& each : cache.magazines) delete_all(each.top);
    cache = {.ended = true};
  }
};

bool open_cache() noexcept {
  if (cache.ended) return false;
  thread_local const cache_guard guard;
  cache.capacity = magazine_bytes;
  return true;
}

std::size_t size_class_of(std::size_t bytes) noexcept {
  if (bytes <= node_bytes[0]) return 0;
  return bytes <= node_bytes[1] ? 1 : 2;
}

[[gnu::noinline]] bool refill(magazine& empty, std::size_t size_class) noexcept {
  if (!open_cache()) return false;
  empty.top = depot(size_class).try_pop();
  empty.bytes = empty.top ? magazine_bytes : 0;
  return empty.top != nullptr;
}

[[gnu::noinline]] bool make_room(magazine& full, std::size_t size_class) noexcept {
  if (!open_cache()) return false;
  if (full.bytes == magazine_bytes) {
    if (!depot(size_class).try_push(full.top)) delete_all(full.top);
    full = {};
  }
  return true;
}

}  // namespace

void* allocate_node(std::size_t bytes) {
  if (bytes > largest_pooled) return ::operator new(bytes);
  const std::size_t size_class = size_class_of(bytes);
  magazine& local = cache.magazines[size_class];
  if (!local.top && !refill(local, size_class)) return ::operator new(node_bytes[size_class]);
  local.bytes -= node_bytes[size_class];
  spare* node = std::exchange(local.top, local.top->next);
  __builtin_prefetch(local.top, 1);
  return node;
}

void free_node(void* node, std::size_t bytes) noexcept {
  const std::size_t size_class = size_class_of(bytes);
  magazine& local = cache.magazines[size_class];
  if (bytes > largest_pooled || (local.bytes >= cache.capacity && !make_room(local, size_class))) {
    ::operator delete(node);
    return;
  }
  local.top = new (node) spare{local.top};
  local.bytes += node_bytes[size_class];
}

}  // namespace gantry::detail
