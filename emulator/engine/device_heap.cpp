#include "emulator/engine/device_heap.hpp"

#include <algorithm>
#include "ptx/align.hpp"

namespace gantry::emulator {
namespace {

std::uint64_t room_taken_by(std::uint64_t bytes) {
  return ptx::align_up(bytes, device_heap::alignment) + device_heap::alignment;
}

}  // namespace

std::uint64_t device_heap::allocate(std::uint64_t bytes) {
  if (bytes > whole_.size) return 0;
  const std::uint64_t taken = room_taken_by(bytes);
  const std::scoped_lock held{lock_};
  const auto fit =
      std::ranges::find_if(free_, [&](const auto& gap) { return gap.second >= taken; });
  if (fit == free_.end()) return 0;
  const auto [address, room] = *fit;
  free_.erase(fit);
  if (room > taken) free_.emplace(address + taken, room - taken);
  used_.emplace(address, bytes);
  return address;
}

bool device_heap::release(std::uint64_t address) {
  const std::scoped_lock held{lock_};
  auto node = used_.extract(address);
  if (node.empty()) return false;
  node.mapped() = room_taken_by(node.mapped());
  auto gap = free_.insert(std::move(node)).position;
  if (gap != free_.begin() && std::prev(gap)->first + std::prev(gap)->second == gap->first) --gap;
  for (auto next = std::next(gap); next != free_.end() && next->first == gap->first + gap->second;
       next = free_.erase(next)) {
    gap->second += next->second;
  }
  return true;
}

device_heap::piece device_heap::find(std::uint64_t address) {
  const std::scoped_lock held{lock_};
  const auto after = used_.upper_bound(address);
  if (after == used_.begin()) return {};
  const auto [base, size] = *std::prev(after);
  return address - base < size ? piece{base, size} : piece{};
}

}  // namespace gantry::emulator
