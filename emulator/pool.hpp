#pragma once

#include <bitset>
#include <cstdint>
#include <memory>
#include <vector>

#include "emulator/limits.hpp"
#include "emulator/memory.hpp"
#include "emulator/point.hpp"

namespace gantry::emulator {

/// A stream-ordered allocator. It keeps accounts only: each block has host bytes of its own.
/// Invariant: used <= held <= reserved. Held bytes include frees that no stream has reached yet,
/// and reserved bytes are taken from the device.
class pool : public std::enable_shared_from_this<pool> {
 public:
  struct gauge {
    std::uint64_t current = 0;
    std::uint64_t high = 0;

    void add(std::uint64_t bytes);
  };

  /// A `max_bytes` of 0 leaves the device as the only limit.
  pool(CUmemoryPool handle, device& home, std::uint64_t max_bytes);

  /// Queues the allocation in `in`, behind any other stream's free that it has to reuse.
  CUdeviceptr allocate(std::uint64_t size, stream& in);
  /// The block's bytes can be reused by work that is ordered after `at`.
  void begin_free(const std::shared_ptr<memory_block>& freed, point at);
  void finish_free(const memory_block& freed);
  /// Gives unheld memory back to the device, down to `keep` reserved bytes.
  void trim(std::uint64_t keep);
  /// Blocks that are still allocated stay valid, and go back to the device when they are freed.
  void destroy();

  const CUmemoryPool handle;
  device& home;
  std::bitset<limits::devices> accessible_from;
  std::uint64_t release_threshold = 0;
  bool follow_event_dependencies = true;
  bool allow_opportunistic = true;
  bool allow_internal_dependencies = true;
  gauge used;
  gauge reserved;

 private:
  struct pending_free {
    std::shared_ptr<memory_block> freed;
    point at;
  };

  [[nodiscard]] std::uint64_t room() const;
  [[nodiscard]] bool can_reuse(const pending_free& pending, const stream& in) const;
  [[nodiscard]] std::uint64_t reusable_bytes(const stream& in) const;
  void inherit_address(memory_block& fresh, const stream& in);
  void make_room(std::uint64_t bytes, stream& in);
  void settle(std::vector<pending_free>::iterator pending);

  std::uint64_t max_bytes_;
  std::uint64_t held_ = 0;
  std::vector<pending_free> pending_;
  bool destroyed_ = false;
};

}  // namespace gantry::emulator
