#include "emulator/engine/execute/device_heap.hpp"

#include <algorithm>

#include "emulator/engine/execute/memory_map.hpp"

namespace gantry::emulator {

u64 device_heap::allocate(u64 bytes) {
  if (bytes > size) return 0;
  bytes = (std::max<u64>(bytes, 1) + alignment - 1) / alignment * alignment;
  const std::scoped_lock held{lock_};
  const auto fit =
      std::ranges::find_if(free_, [&](const auto& gap) { return gap.second >= bytes; });
  if (fit == free_.end()) return 0;
  const auto [offset, room] = *fit;
  free_.erase(fit);
  if (room > bytes) free_.emplace(offset + bytes, room - bytes);
  used_.emplace(offset, bytes);
  std::fill_n(storage_.host + offset, bytes, unwritten);
  return storage_.base + offset;
}

bool device_heap::release(u64 address) {
  const std::scoped_lock held{lock_};
  auto node = used_.extract(address - storage_.base);
  if (node.empty()) return false;
  std::fill_n(storage_.host + node.key(), node.mapped(), unwritten);
  auto gap = free_.insert(std::move(node)).position;
  if (gap != free_.begin() && std::prev(gap)->first + std::prev(gap)->second == gap->first) --gap;
  for (auto next = std::next(gap); next != free_.end() && next->first == gap->first + gap->second;
       next = free_.erase(next)) {
    gap->second += next->second;
  }
  return true;
}

}  // namespace gantry::emulator
