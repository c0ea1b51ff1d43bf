#include <cfenv>
#include <chrono>
#include <thread>

#include "emulator/engine/engine.hpp"
#include "emulator/engine/execute/block.hpp"

namespace gantry::emulator {
namespace {

/// A kernel's arithmetic must not depend on its caller's rounding or flush-to-zero mode.
class default_float_environment {
 public:
  default_float_environment() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  default_float_environment(const default_float_environment&) = delete;
  default_float_environment& operator=(const default_float_environment&) = delete;
  ~default_float_environment() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_{};
};

/// Mostly returns at once, because the lanes may only be waiting for each other.
void back_off(u32 waits) {
  if (waits % 256 == 0) {
    std::this_thread::sleep_for(std::chrono::microseconds{100});
  } else if (waits % 16 == 0) {
    std::this_thread::yield();
  }
}

void run_block(block& state, extent index) {
  state.begin_block(index);
  state.throw_if_aborted();
  for (u32 waits = 1; state.resume() == block_state::waiting; ++waits) back_off(waits);
}

std::string to_string(extent at) {
  return std::string{"("} + std::to_string(at.x) + ", " + std::to_string(at.y) + ", " +
         std::to_string(at.z) + ")";
}

fault describe(const block& state, const lane_fault& cause) {
  const function_code& function = *state.lanes.current->code;
  const u32 line = function.operations[state.lanes.pc == 0 ? 0 : state.lanes.pc - 1].line;
  const extent shape = state.config.block;
  const extent thread{cause.lane % shape.x, cause.lane / shape.x % shape.y,
                      cause.lane / shape.x / shape.y};
  std::string message = "kernel " + state.kernel->entry->name;
  if (!function.is_kernel) message += ", function " + function.name;
  message += ", PTX line " + std::to_string(line) + ", block " + to_string(state.index) +
             ", thread " + to_string(thread) + ": " + cause.cause;
  return {cause.kind, std::move(message)};
}

}  // namespace

std::optional<fault> run(const loaded_kernel& kernel, const launch& config, address_space& memory) {
  const u64 threads = u64{config.block.x} * config.block.y * config.block.z;
  if (threads == 0 || threads > max_lanes) {
    throw std::invalid_argument{"a block of " + std::to_string(threads) + " threads cannot run"};
  }
  thread_local const auto state = std::make_unique<block>();
  const default_float_environment arithmetic;
  state->begin_launch(*kernel.code, config, memory);
  try {
    for (u32 z = 0; z < config.grid.z; ++z) {
      for (u32 y = 0; y < config.grid.y; ++y) {
        for (u32 x = 0; x < config.grid.x; ++x) run_block(*state, {x, y, z});
      }
    }
  } catch (const lane_fault& cause) {
    return describe(*state, cause);
  }
  return std::nullopt;
}

}  // namespace gantry::emulator
