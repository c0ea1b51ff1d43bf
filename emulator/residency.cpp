#include "emulator/residency.hpp"

#include <algorithm>

#include "emulator/limits.hpp"
#include "emulator/refusal.hpp"
#include "ptx/align.hpp"

namespace gantry::emulator {
namespace {

using ptx::align_up;

bool fits(extent size, extent limit) {
  return size.x != 0 && size.y != 0 && size.z != 0 && size.x <= limit.x && size.y <= limit.y &&
         size.z <= limit.z;
}

bool is_legal_shape(const kernel_info& info, extent grid, extent block) {
  return fits(grid, limits::grid) && fits(block, limits::block) &&
         block.count() <= max_threads_of(info) && info.required_block.value_or(block) == block;
}

bool is_legal_cluster(extent cluster, std::uint32_t most) {
  return fits(cluster, {most, most, most}) && cluster.count() <= most;
}

bool divides(extent cluster, extent grid) {
  return grid.x % cluster.x == 0 && grid.y % cluster.y == 0 && grid.z % cluster.z == 0;
}

}  // namespace

std::uint32_t blocks_per_multiprocessor(const function& launched, std::uint64_t threads,
                                        std::uint64_t dynamic_shared_bytes) {
  if (threads == 0 || threads > launched.max_threads() ||
      dynamic_shared_bytes > launched.max_dynamic_shared_bytes) {
    return 0;
  }
  // A multiprocessor has four parts, each with a quarter of the registers and whole warps.
  constexpr std::uint64_t warp = 32;
  constexpr std::uint64_t parts = 4;
  const std::uint64_t warps = align_up(threads, warp) / warp;
  const std::uint64_t warps_by_registers =
      limits::registers_per_block / parts / align_up(launched.registers() * warp, 256) * parts;
  const std::uint64_t shared = align_up(launched.kernel->info.static_shared_bytes +
                                            dynamic_shared_bytes + limits::reserved_shared_bytes,
                                        128);
  return static_cast<std::uint32_t>(std::min<std::uint64_t>(
      {limits::blocks_per_multiprocessor, limits::threads_per_multiprocessor / warp / warps,
       std::max<std::uint64_t>(warps_by_registers / warps, 1),
       limits::shared_bytes_per_multiprocessor / shared}));
}

std::uint32_t largest_cluster(const function& launched) {
  const std::uint32_t most =
      launched.allows_large_clusters ? limits::large_cluster_blocks : limits::cluster_blocks;
  return std::min(most, launched.kernel->info.max_cluster_blocks.value_or(most));
}

std::optional<extent> choose_cluster(const function& launched, std::optional<extent> asked) {
  if (launched.required_cluster != no_cluster) {
    require(!asked || asked == launched.required_cluster, CUDA_ERROR_INVALID_CLUSTER_SIZE);
    asked = launched.required_cluster;
  }
  require(!asked || is_legal_cluster(*asked, largest_cluster(launched)),
          CUDA_ERROR_INVALID_CLUSTER_SIZE);
  return asked;
}

void apply_attributes(const function& launched, launch_command& what, missing_cluster missing) {
  what.cluster = choose_cluster(launched, what.attributes.cluster);
  require(!what.cluster || divides(*what.cluster, what.grid), CUDA_ERROR_INVALID_CLUSTER_SIZE);
  if (missing == missing_cluster::refused) check_has_cluster(what);
  if (!what.attributes.cooperative) return;
  require(!launched.kernel->info.uses_device_runtime, CUDA_ERROR_NOT_PERMITTED);
  const std::uint32_t room =
      blocks_per_multiprocessor(launched, what.block.count(), what.shared_bytes) *
      limits::multiprocessors;
  require(what.grid.count() <= room, CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
}

void check_has_cluster(const launch_command& what) {
  require(what.cluster || !what.kernel->info.needs_cluster, CUDA_ERROR_INVALID_CLUSTER_SIZE);
}

void check_shape(const function& launched, extent grid, extent block, std::uint32_t shared_bytes) {
  require(is_legal_shape(launched.kernel->info, grid, block));
  require(shared_bytes <= launched.max_dynamic_shared_bytes);
}

// No document says that a child has the attributes which the host gave its kernel, so it has none.
device_error check_child_shape(const kernel_info& child, extent grid, extent block,
                               std::uint32_t shared_bytes) {
  if (!is_legal_shape(child, grid, block) || shared_bytes > default_dynamic_shared_bytes(child)) {
    return device_error::invalid_configuration;
  }
  const auto& cluster = child.required_cluster;
  const bool legal =
      cluster ? is_legal_cluster(*cluster, limits::cluster_blocks) && divides(*cluster, grid)
              : !child.needs_cluster;
  return legal ? device_error::none : device_error::invalid_cluster_size;
}

}  // namespace gantry::emulator
