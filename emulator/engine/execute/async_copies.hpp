#pragma once

#include <optional>
#include <vector>

#include "emulator/engine/lane_function.hpp"

namespace gantry::emulator {

/// The cp.async copies that a block's threads have started. Each happens as late as PTX allows, so
/// that a kernel which does not wait for it reads the old bytes.
class async_copies {
 public:
  struct copy {
    std::byte* target = nullptr;
    const std::byte* source = nullptr;
    u32 size = 0;
    u32 source_size = 0;  ///< The rest of the target becomes zero.

    void perform() const;
  };

  void reset() {
    if (!threads_.empty() || !promises_.empty()) *this = {};
  }

  void start(u32 lane, const copy& request);
  void commit(u32 lane) { ++thread(lane).open_group; }

  /// Completes the lane's committed groups, all but the `newest`.
  void wait(u32 lane, u64 newest);

  /// Promises the mbarrier at `barrier` an arrival when the lane's copies so far are complete.
  void promise_arrival(u32 lane, const std::byte* barrier);

  /// Promises it the bytes of a bulk copy, which is not empty.
  void promise_bytes(const copy& request, const std::byte* barrier);

  /// Completes the copies behind the oldest promise to `barrier`, if there is one. Returns the
  /// promised bytes, or zero for an arrival.
  std::optional<u32> keep_promise(const std::byte* barrier);

 private:
  struct started_copy : copy {
    u64 group = 0;
  };

  struct thread_copies {
    std::vector<started_copy> pending;  ///< The oldest first.
    u64 open_group = 0;
    u64 completed = 0;

    void complete(std::size_t count);
  };

  struct promise {
    const std::byte* barrier;
    u32 lane;
    u64 copies;  ///< How many the lane had ever started.
    copy bulk{};
  };

  thread_copies& thread(u32 lane);

  std::vector<thread_copies> threads_;
  std::vector<promise> promises_;
};

}  // namespace gantry::emulator
