#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

namespace gantry::detail {

/// One stream's share of the pinned staging memory. A stream finishes its copies in order, so a
/// ring is enough, and a job stuck behind a long kernel can starve no other stream.
/// One thread takes and one releases.
class staging_ring {
 public:
  static constexpr std::size_t alignment = 256;

  /// The size must be a multiple of four times the alignment.
  explicit staging_ring(std::span<std::byte> memory) noexcept : memory_{memory} {}

  /// Pieces of this size always fit an empty ring, and overlap the host's copying with the
  /// device's.
  static constexpr std::size_t largest_piece(std::size_t ring_bytes) noexcept {
    return ring_bytes / 4;
  }

  /// Null if there is no room until earlier pieces are released.
  std::byte* take(std::size_t bytes) noexcept {
    const std::size_t size = (bytes + alignment - 1) / alignment * alignment;
    const std::size_t to_end = memory_.size() - taken_ % memory_.size();
    const std::uint64_t start = size > to_end ? taken_ + to_end : taken_;
    if (start + size - released_.load(std::memory_order_acquire) > memory_.size()) return nullptr;
    taken_ = start + size;
    return &memory_[start % memory_.size()];
  }

  /// Stands for all that has been taken so far.
  [[nodiscard]] std::uint64_t taken() const noexcept { return taken_; }
  void release_through(std::uint64_t taken) noexcept {
    released_.store(taken, std::memory_order_release);
  }

 private:
  std::span<std::byte> memory_;
  std::uint64_t taken_ = 0;
  std::atomic<std::uint64_t> released_{0};
};

}  // namespace gantry::detail
