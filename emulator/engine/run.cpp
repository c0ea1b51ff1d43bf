#include "emulator/engine/engine.hpp"
#include "emulator/engine/execute/float_environment.hpp"
#include "emulator/engine/execute/launch_tree.hpp"

namespace gantry::emulator {

std::optional<fault> run(const loaded_kernel& kernel, const launch& config, address_space& memory) {
  const u64 threads = config.block.count();
  if (threads == 0 || threads > max_lanes) {
    throw std::invalid_argument{"a block of " + std::to_string(threads) + " threads cannot run"};
  }
  const default_float_environment arithmetic;
  try {
    if (kernel.info.uses_device_runtime) {
      launch_tree{kernel, config, memory}.run();
    } else {
      grid{*kernel.code, config, memory}.run();
    }
  } catch (const fault& first) {
    return first;
  }
  return std::nullopt;
}

}  // namespace gantry::emulator
