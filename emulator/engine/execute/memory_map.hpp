#pragma once

#include <array>
#include <span>
#include <vector>

#include "emulator/engine/code.hpp"

namespace gantry::emulator {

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

struct memory_access {
  memory_space space;
  access_kind kind;
  u32 bytes;  ///< A power of two, and the alignment.
};

/// All the memory that a block can address.
class memory_map {
 public:
  void reset(address_space& global, std::span<const std::byte> parameters, u32 shared_bytes,
             u32 threads);

  /// Gives each lane at least this much local memory, keeping its contents and addresses.
  void grow_local(u32 bytes);

  [[nodiscard]] std::byte* local(u32 lane, u64 offset) {
    return local_.data() + std::size_t{lane} * local_stride_ + offset;
  }

  /// The window that could hold `address`. It may be empty.
  [[nodiscard]] window find(memory_access access, u64 address);

  /// The host address of one lane's access. Throws `lane_fault` if it is not allowed.
  [[nodiscard]] std::byte* locate(memory_access access, u64 address, u32 lane);

  [[noreturn]] void refuse(memory_access access, u64 address, u32 lane);

 private:
  window find_global(u64 address);

  address_space* global_ = nullptr;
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
