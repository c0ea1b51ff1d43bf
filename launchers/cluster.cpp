#include <gantry/cluster.hpp>

#include <gantry/detail/submit.hpp>

#include "runtime/resources/kernel_state.hpp"
#include "runtime/resources/spelling.hpp"
#include "runtime/scheduler/submission.hpp"

namespace gantry::detail {
namespace {

/// In blocks, on this device, which may take more than the 8 that all do.
unsigned largest_cluster(const kernel_state& kernel, const launch_size& size) {
  const std::array<unsigned, 3>& block = size.block;
  const unsigned threads = block[0] * block[1] * block[2];
  return kernel.remember({kernel_state::largest_cluster, threads, size.shared_bytes}, [&] {
    const driver& api = kernel.device.api;
    const std::string action = "asking for the largest cluster of kernel " + in_quotes(kernel.name);
    kernel.device.check(api.function_set_attribute(
                            kernel.handle, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1),
                        action);
    const CUlaunchConfig config{size.grid[0], size.grid[1], size.grid[2],     block[0],
                                block[1],     block[2],     size.shared_bytes};
    int blocks = 0;
    kernel.device.check(api.occupancy_cluster_size(&blocks, kernel.handle, &config), action);
    return static_cast<unsigned>(blocks);
  });
}

}  // namespace

milestone submit_launch(job_state* job, const launch_request& launch, const cluster& form) {
  submission adding{job, launch.site};
  kernel_state& kernel = adding.require_own(launch.kernel);
  const device_state& device = kernel.device;
  if (!device.abilities.cluster_launch) {
    raise(errc::invalid_launch, "kernel {}: clusters need sm_90+, and device {} is sm_{}, at {}",
          in_quotes(kernel.name), device.properties.ordinal, device.properties.compute_capability,
          describe(launch.site));
  }
  if (kernel.traits.takes_nest()) refuse_without_nesting(kernel, launch.site);

  for (const auto& [axis, member] : axes) {
    if (form.size.*member >= 1 && form.size.*member <= form.geometry.grid.*member) continue;
    kernel.refuse(fmt::format("cluster.{}", axis), std::to_string(form.size.*member),
                  fmt::format("it must divide the grid's {}", form.geometry.grid.*member),
                  launch.site);
  }
  const launch_mode mode{.cluster = loaded_kernel::narrow({.grid = form.size}).grid};
  kernel.require_mode(mode, launch.size, launch.site);
  const unsigned most = largest_cluster(kernel, launch.size);
  if (form.size.x * form.size.y * form.size.z > most) {
    kernel.refuse("the cluster", spell(form.size),
                  fmt::format("at most {} such blocks make a cluster here", most), launch.site);
  }
  return adding.push_launch(kernel.in_mode(mode), launch);
}

}  // namespace gantry::detail
