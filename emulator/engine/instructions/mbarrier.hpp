#pragma once

#include "emulator/engine/execute/block.hpp"

namespace gantry::emulator {

/// One thread's view of an mbarrier in shared memory. Misuse throws a `lane_fault`.
class mbarrier {
 public:
  mbarrier(block& state, memory_space space, u64 address, u32 lane);

  [[nodiscard]] const std::byte* location() const { return host_; }

  void initialise(u64 count);
  void invalidate();

  /// Returns the state from before, which names the phase.
  u64 arrive(u64 count, bool drop = false);
  void expect_arrival();
  /// Negative for bytes that have come.
  void expect_bytes(s64 bytes);

  /// Completes copies that the phase of this parity waits for, until it is over or none is left.
  [[nodiscard]] bool has_passed(u64 parity);

  [[nodiscard]] static u64 parity_in(u64 token);
  [[nodiscard]] static u64 pending_in(u64 token);

 private:
  struct counts {
    s64 pending = 0;
    s64 expected = 0;
    s64 bytes = 0;
    u64 parity = 0;
  };

  [[nodiscard]] u64 word() const;
  [[nodiscard]] counts load() const;
  void store(counts next);

  block& state_;
  std::byte* host_;
  u32 lane_;
};

}  // namespace gantry::emulator
