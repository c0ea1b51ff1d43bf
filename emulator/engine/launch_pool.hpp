#pragma once

#include <atomic>
#include <cstdint>

namespace gantry::emulator {

/// What the pools of a process have seen.
struct launch_tally {
  std::atomic<std::uint64_t> launched = 0;
  std::atomic<std::uint64_t> refused = 0;
  std::atomic<std::uint64_t> peak_pending = 0;
};

/// Counts the grids that kernels have launched and that are not yet complete. Thread-safe, and
/// relaxed throughout: sharing a pool orders nothing between two streams.
class launch_pool {
 public:
  explicit launch_pool(launch_tally& tally) : tally_{tally} {}

  [[nodiscard]] std::uint64_t capacity() const { return capacity_.load(relaxed); }
  void resize(std::uint64_t capacity) { capacity_.store(capacity, relaxed); }

  /// False, and counted as a refusal, if the pool is full.
  [[nodiscard]] bool has_room() { return pending_.load(relaxed) < capacity() || refuse(); }

  /// The same, but it takes the room.
  [[nodiscard]] bool take() {
    std::uint64_t before = pending_.load(relaxed);
    do {
      if (before >= capacity()) return refuse();
    } while (!pending_.compare_exchange_weak(before, before + 1, relaxed));
    tally_.launched.fetch_add(1, relaxed);
    std::uint64_t peak = tally_.peak_pending.load(relaxed);
    while (peak <= before && !tally_.peak_pending.compare_exchange_weak(peak, before + 1, relaxed))
      continue;
    return true;
  }

  void give_back(std::uint64_t count) { pending_.fetch_sub(count, relaxed); }

 private:
  static constexpr std::memory_order relaxed = std::memory_order_relaxed;

  bool refuse() {
    tally_.refused.fetch_add(1, relaxed);
    return false;
  }

  launch_tally& tally_;
  std::atomic<std::uint64_t> capacity_ = 2048;
  std::atomic<std::uint64_t> pending_ = 0;
};

}  // namespace gantry::emulator
