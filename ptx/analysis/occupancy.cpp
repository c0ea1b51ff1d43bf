#include "ptx/analysis/occupancy.hpp"

#include <algorithm>
#include <array>
#include <string>

#include <gantry/error.hpp>
#include "ptx/align.hpp"

namespace gantry::ptx {
namespace {

struct multiprocessor {
  unsigned architecture;
  std::uint32_t warps;
  std::uint32_t blocks;
  std::uint32_t shared_kib;
  std::uint32_t barriers;  ///< Zero where they never limit.
};

constexpr auto multiprocessors = std::to_array<multiprocessor>({
    {75, 32, 16, 64, 0},
    {80, 64, 32, 164, 0},
    {86, 48, 16, 100, 0},
    {87, 48, 16, 164, 0},
    {88, 48, 16, 100, 0},
    {89, 48, 24, 100, 0},
    {90, 64, 32, 228, 64},
    {100, 64, 32, 228, 64},
    {101, 48, 24, 228, 24},
    {103, 64, 32, 228, 64},
    {110, 48, 24, 228, 24},
    {120, 48, 24, 100, 24},
    {121, 48, 24, 100, 24},
});

constexpr std::uint64_t lanes_in_warp = 32;
// The register file is in four parts. A warp takes its registers from one, eight a thread at a
// time.
constexpr std::uint64_t register_files = 4;
constexpr std::uint64_t registers_in_file = 16384;
constexpr std::uint64_t register_unit = 8;

constexpr std::uint64_t units_for(std::uint64_t amount, std::uint64_t unit) {
  return (amount + unit - 1) / unit;
}

const multiprocessor* multiprocessor_of(const target& device) {
  const auto* found =
      std::ranges::find(multiprocessors, device.architecture, &multiprocessor::architecture);
  return found == multiprocessors.end() ? nullptr : found;
}

}  // namespace

bool analysis::has_occupancy_limits(const target& device) noexcept {
  return multiprocessor_of(device) != nullptr;
}

std::uint32_t analysis::register_budget(std::uint32_t threads, std::uint32_t blocks) noexcept {
  const std::uint64_t warps =
      std::max<std::uint64_t>(1, units_for(threads, lanes_in_warp) * blocks);
  const std::uint64_t each = registers_in_file / units_for(warps, register_files) / lanes_in_warp;
  return static_cast<std::uint32_t>(
      std::min<std::uint64_t>(each / register_unit * register_unit, most_registers));
}

occupancy estimate_occupancy(const target& device, const block_needs& block) {
  const multiprocessor* limits = multiprocessor_of(device);
  if (limits == nullptr) {
    throw error{errc::invalid_argument,
                "occupancy is known for sm_75 to sm_121, not for " + std::string{device.name}};
  }
  if (block.threads == 0) throw error{errc::invalid_argument, "a block needs at least one thread"};

  const std::uint64_t warps = units_for(block.threads, lanes_in_warp);
  occupancy result{block.threads, ~std::uint32_t{0}};
  const auto limit = [&](occupancy_limit cause, std::uint64_t blocks) {
    if (blocks >= result.blocks) return;
    result.blocks = static_cast<std::uint32_t>(blocks);
    result.limited_by = cause;
  };
  limit(occupancy_limit::warps, block.threads > analysis::most_threads ? 0 : limits->warps / warps);
  limit(occupancy_limit::blocks, limits->blocks);
  if (block.registers > analysis::most_registers) {
    limit(occupancy_limit::registers, 0);
  } else if (block.registers != 0) {
    const std::uint64_t of_warp = align_up(block.registers, register_unit) * lanes_in_warp;
    limit(occupancy_limit::registers, registers_in_file / of_warp * register_files / warps);
  }

  // From sm_80 on, the system takes 1 KiB for each block, and the unit is smaller.
  const bool reserves = device.architecture >= 80;
  const std::uint64_t unit = reserves ? 128 : 256;
  const std::uint64_t available = std::uint64_t{limits->shared_kib} << 10;
  const std::uint64_t shared = std::min(block.shared_bytes, available + 1) + (reserves ? 1024 : 0);
  if (shared != 0)
    limit(occupancy_limit::shared_memory, available / unit / units_for(shared, unit));
  if (limits->barriers != 0 && block.barriers != 0) {
    limit(occupancy_limit::barriers, limits->barriers / block.barriers);
  }
  result.fraction = static_cast<double>(result.blocks * warps) / limits->warps;
  return result;
}

}  // namespace gantry::ptx
