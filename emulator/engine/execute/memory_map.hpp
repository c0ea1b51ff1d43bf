#pragma once

#include <array>
#include <span>
#include <vector>

#include "emulator/engine/code.hpp"
#include "emulator/engine/execute/parameter_buffers.hpp"

namespace gantry::emulator {

// Not zero, so that a kernel which forgets to clear its memory does not pass by luck.
inline constexpr std::byte unwritten{0xCD};

/// Addresses that map to host memory by one rule.
struct window {
  u64 base = 0;
  u64 size = 0;
  std::byte* host = nullptr;
  u64 lane_stride = 0;  ///< Not zero in local memory, where each lane has bytes of its own.

  [[nodiscard]] bool holds(u64 address, u64 bytes) const {
    return address - base < size && bytes <= size - (address - base);
  }

  [[nodiscard]] std::byte* at(u64 address, u32 lane) const {
    return host + (address - base) + lane * lane_stride;
  }
};

enum class access_kind : u8 { read, write, update };

constexpr touch touch_of(access_kind kind) {
  if (kind == access_kind::update) return touch::atomic;
  return kind == access_kind::read ? touch::read : touch::write;
}

struct memory_access {
  memory_space space;
  access_kind kind;
  u32 bytes;  ///< A power of two, and the alignment.
};

/// All the memory that a block can address.
class memory_map {
 public:
  std::span<memory_map* const> neighbours;  ///< The cluster's blocks, by rank.
  bool running = false;  ///< Its block has begun and not ended, so others may reach its memory.
  parameter_buffers buffers;

  void reset(address_space& global, device_heap* heap, std::span<const std::byte> parameters,
             u32 shared_bytes, u32 threads);

  /// So that a block finds nothing that the one before it left.
  void poison();

  /// Gives each lane at least this much local memory, keeping its contents and addresses.
  void grow_local(u32 bytes);

  [[nodiscard]] std::byte* local(u32 lane, u64 offset) {
    return local_.data() + std::size_t{lane} * local_stride_ + offset;
  }

  /// The window that could hold `address`. It may be empty.
  [[nodiscard]] window find(memory_access access, u64 address) {
    if (access.space == memory_space::shared) return {0, shared_.size(), shared_.data()};
    if (access.space == memory_space::param && access.kind == access_kind::read)
      return {0, parameters_.size(), parameters_.data()};
    if (access.space == memory_space::global) {
      for (const window& known : recent_) {
        if (address - known.base < known.size) return known;
      }
    }
    return search(access, address);
  }

  /// The host address of one lane's access. Throws `lane_fault` if it is not allowed.
  [[nodiscard]] std::byte* locate(memory_access access, u64 address, u32 lane);
  /// The same, for an access that has been given to `note`.
  [[nodiscard]] std::byte* locate_noted(memory_access access, u64 address, u32 lane);

  [[nodiscard]] bool is_observed() const { return observer_ != nullptr; }
  /// Tells the observer, if there is one and the address is global. Not of the heap, where a free
  /// and a malloc order accesses in a way that it cannot see.
  void note(memory_space space, touch how, u64 address, u64 bytes) const;

  [[noreturn]] void refuse(memory_access access, u64 address, u32 lane);

 private:
  window search(memory_access access, u64 address);
  window find_global(u64 address);
  window find_in_heap(u64 address);
  window find_in_cluster(u64 base, u64 offset);
  [[nodiscard]] bool in_heap(u64 address) const {
    return heap_ != nullptr && heap_->spans(address);
  }
  /// Null unless a shared address is marked with the rank of a block.
  [[nodiscard]] memory_map* neighbour_at(u64 offset) const;

  address_space* global_ = nullptr;
  access_observer* observer_ = nullptr;
  device_heap* heap_ = nullptr;
  std::optional<region> heap_region_;  ///< From the first use.
  std::array<window, 8> recent_{};
  std::size_t next_recent_ = 0;
  std::vector<std::byte> parameters_;
  std::vector<std::byte> shared_;
  std::vector<std::byte> local_;
  u32 local_bytes_ = 0;
  u32 local_stride_ = 0;
  u32 threads_ = 0;
};

}  // namespace gantry::emulator
