#pragma once

#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "emulator/engine/code.hpp"
#include "emulator/engine/execute/lane_register.hpp"

namespace gantry::emulator {

/// The registers of one function at one call depth. A lane is in a frame at most once, so lanes
/// that came from different calls share it, and reconverge inside it.
struct frame {
  struct alignas(64) cache_line {
    std::array<std::byte, 64> bytes;
  };

  const function_code* code = nullptr;
  u32 depth = 0;
  u32 index = 0;  ///< In its pool.
  std::vector<lane_register> registers;
  std::unique_ptr<cache_line[]> storage;
  std::size_t capacity = 0;

  lane_register& operator[](slot name) { return registers[static_cast<u32>(name)]; }
};

/// The frames of one launch. Their storage serves later blocks and launches.
class frame_pool {
 public:
  /// Forgets the last launch's frames.
  void reset();

  /// The frame of the kernel itself for depth 0, which must be asked for first.
  frame& get(const block& owner, const function_code& code, u32 depth);

  /// Updates the registers that differ from block to block.
  void enter_block(const block& owner);

  frame& operator[](std::size_t index) { return *frames_[index]; }

 private:
  std::vector<std::unique_ptr<frame>> frames_;
  std::map<std::pair<const function_code*, u32>, frame*> callees_;
  u32 used_ = 0;
};

}  // namespace gantry::emulator
