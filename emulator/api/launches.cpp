#include <cstring>
#include <span>

#include "emulator/api/call.hpp"
#include "emulator/api/operations.hpp"
#include "emulator/capture.hpp"
#include "emulator/driver.hpp"
#include "emulator/residency.hpp"

using namespace gantry::emulator;

namespace {

function& usable_function(CUfunction handle) {
  healthy_context();
  return *driver().functions.at(handle);
}

int attribute_of(const function& asked, CUfunction_attribute attribute) {
  const kernel_info& info = asked.kernel->info;
  const auto as_int = [](std::uint32_t value) { return static_cast<int>(value); };
  switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return as_int(asked.max_threads());
    case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: return as_int(info.static_shared_bytes);
    case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES: return as_int(info.local_bytes);
    case CU_FUNC_ATTRIBUTE_NUM_REGS: return as_int(asked.registers());
    case CU_FUNC_ATTRIBUTE_PTX_VERSION: return asked.ptx_architecture;
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION: return limits::architecture;
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
      return as_int(asked.max_dynamic_shared_bytes);
    case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT: return asked.shared_carveout;
    case CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET: return info.needs_cluster;
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH: return as_int(asked.required_cluster.x);
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT: return as_int(asked.required_cluster.y);
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH: return as_int(asked.required_cluster.z);
    case CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED: return asked.allows_large_clusters;
    case CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE: return asked.cluster_policy;
    default: require(attribute < CU_FUNC_ATTRIBUTE_MAX); return 0;
  }
}

void set_cluster_side(function& changed, std::uint32_t& side, int value) {
  require(!changed.kernel->info.required_cluster, CUDA_ERROR_NOT_PERMITTED);
  require(value >= 0);
  side = value;
}

void set_function_attribute(function& changed, CUfunction_attribute attribute, int value) {
  extent& cluster = changed.required_cluster;
  switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
      require(value >= 0 &&
              std::cmp_less_equal(
                  value, limits::opt_in_shared_bytes - changed.kernel->info.static_shared_bytes));
      changed.max_dynamic_shared_bytes = value;
      return;
    case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
      require(value >= CU_SHAREDMEM_CARVEOUT_DEFAULT && value <= CU_SHAREDMEM_CARVEOUT_MAX_SHARED);
      changed.shared_carveout = value;
      return;
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH:
      return set_cluster_side(changed, cluster.x, value);
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT:
      return set_cluster_side(changed, cluster.y, value);
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH:
      return set_cluster_side(changed, cluster.z, value);
    case CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED:
      require(value == 0 || value == 1);
      changed.allows_large_clusters = value == 1;
      return;
    case CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE:
      require(value >= 0 && value <= CU_CLUSTER_SCHEDULING_POLICY_LOAD_BALANCING);
      changed.cluster_policy = value;
      return;
    default: refuse(CUDA_ERROR_INVALID_VALUE);
  }
}

std::vector<std::byte> gather_parameters(const kernel_info& info, void** pointers) {
  std::vector<std::byte> bytes(info.parameter_bytes);
  for (const parameter_info& parameter : info.parameters) {
    require(pointers && *pointers);
    std::memcpy(bytes.data() + parameter.offset, *pointers++, parameter.size);
  }
  return bytes;
}

std::vector<std::byte> unpack_parameters(const kernel_info& info, void** extra) {
  const std::byte* buffer = nullptr;
  std::size_t size = 0;
  for (; extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) {
      buffer = static_cast<const std::byte*>(extra[1]);
    } else {
      require(extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE);
      size = required(static_cast<const std::size_t*>(extra[1]));
    }
  }
  require(size <= info.parameter_bytes, CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
  require(size == info.parameter_bytes && (buffer || size == 0));
  return {buffer, buffer + size};
}

launch_command make_launch(const function& launched, extent grid, extent block,
                           unsigned shared_bytes, void** pointers, void** extra) {
  check_shape(launched, grid, block, shared_bytes);
  require(!pointers || !extra);
  const kernel_info& info = launched.kernel->info;
  return {launched.kernel, grid, block, shared_bytes,
          extra ? unpack_parameters(info, extra) : gather_parameters(info, pointers)};
}

void submit_launch(const CUlaunchConfig& config, CUfunction handle, void** pointers, void** extra) {
  const auto current = current_context();
  const submission to{config.hStream};
  const auto& launched = driver().functions.at(handle);
  require(launched->owner == current && &to.in->owner() == current.get(),
          CUDA_ERROR_INVALID_HANDLE);
  launch_command what = make_launch(*launched, {config.gridDimX, config.gridDimY, config.gridDimZ},
                                    {config.blockDimX, config.blockDimY, config.blockDimZ},
                                    config.sharedMemBytes, pointers, extra);
  what.attributes = attributes_of(config);
  apply_attributes(*launched, what, missing_cluster::refused);
  if (to.capturing) {
    to.capturing->add(*to.in, make_operation(std::move(what), launched));
  } else {
    current->prepare_for(what.kernel->info);
    what.seed = driver().seed;
    to.in->submit(std::move(what));
  }
}

}  // namespace

void gantry::emulator::set_attribute(launch_attributes& changed, CUlaunchAttributeID name,
                                     const CUlaunchAttributeValue& value) {
  switch (name) {
    case CU_LAUNCH_ATTRIBUTE_COOPERATIVE: changed.cooperative = value.cooperative != 0; return;
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION:
      changed.cluster = {value.clusterDim.x, value.clusterDim.y, value.clusterDim.z};
      if (changed.cluster == no_cluster) changed.cluster.reset();
      return;
    case CU_LAUNCH_ATTRIBUTE_IGNORE:
    case CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW:
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE:
    case CU_LAUNCH_ATTRIBUTE_PRIORITY:
    case CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP:
    case CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN:
    case CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT: return;
    default:
      require(name <= CU_LAUNCH_ATTRIBUTE_NVLINK_UTIL_CENTRIC_SCHEDULING &&
              name != CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY);
      refuse_unsupported(("launch attribute " + std::to_string(name)).c_str());
  }
}

launch_attributes gantry::emulator::attributes_of(const CUlaunchConfig& config) {
  require(config.attrs || config.numAttrs == 0);
  launch_attributes gathered;
  for (const CUlaunchAttribute& each : std::span{config.attrs, config.numAttrs})
    set_attribute(gathered, each.id, each.value);
  return gathered;
}

node_work gantry::emulator::kernel_operation(const CUDA_KERNEL_NODE_PARAMS& given) {
  healthy_context();
  // With no `func` the driver would turn to `kern`, which no call here gives out.
  require(given.func != nullptr);
  const auto& launched = driver().functions.at(given.func);
  launch_command what = make_launch(*launched, {given.gridDimX, given.gridDimY, given.gridDimZ},
                                    {given.blockDimX, given.blockDimY, given.blockDimZ},
                                    given.sharedMemBytes, given.kernelParams, given.extra);
  apply_attributes(*launched, what, missing_cluster::allowed);
  return make_operation(std::move(what), launched);
}

CUresult cuFuncGetName(const char** name, CUfunction handle) {
  return call("cuFuncGetName",
              [&] { required(name) = driver().functions.at(handle)->kernel->info.name.c_str(); });
}

CUresult cuFuncGetModule(CUmodule* parent, CUfunction handle) {
  return call("cuFuncGetModule", [&] { required(parent) = usable_function(handle).parent; });
}

CUresult cuFuncGetParamInfo(CUfunction handle, std::size_t index, std::size_t* offset,
                            std::size_t* size) {
  return call("cuFuncGetParamInfo", [&] {
    const auto& parameters = driver().functions.at(handle)->kernel->info.parameters;
    require(index < parameters.size());
    required(offset) = parameters[index].offset;
    if (size) *size = parameters[index].size;
  });
}

// A module's kernels are all decoded when it is loaded, so these two only check the handle.
CUresult cuFuncLoad(CUfunction handle) {
  return call("cuFuncLoad", [&] { return driver().functions.at(handle)->owner->status(); });
}

CUresult cuFuncIsLoaded(CUfunctionLoadingState* state, CUfunction handle) {
  return call("cuFuncIsLoaded", [&] {
    require(driver().functions.contains(handle), CUDA_ERROR_INVALID_HANDLE);
    required(state) = CU_FUNCTION_LOADING_STATE_LOADED;
  });
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction handle) {
  return call("cuFuncGetAttribute",
              [&] { required(value) = attribute_of(usable_function(handle), attribute); });
}

CUresult cuFuncSetAttribute(CUfunction handle, CUfunction_attribute attribute, int value) {
  return call("cuFuncSetAttribute",
              [&] { set_function_attribute(usable_function(handle), attribute, value); });
}

CUresult cuLaunchKernel(CUfunction handle, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream_handle, void** pointers, void** extra) {
  return call("cuLaunchKernel", [&] {
    submit_launch({grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream_handle},
                  handle, pointers, extra);
  });
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction handle, void** pointers,
                          void** extra) {
  return call("cuLaunchKernelEx",
              [&] { submit_launch(required(config), handle, pointers, extra); });
}

CUresult cuLaunchCooperativeKernel(CUfunction handle, unsigned grid_x, unsigned grid_y,
                                   unsigned grid_z, unsigned block_x, unsigned block_y,
                                   unsigned block_z, unsigned shared_bytes, CUstream stream_handle,
                                   void** pointers) {
  return call("cuLaunchCooperativeKernel", [&] {
    CUlaunchAttribute cooperative{.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE};
    cooperative.value.cooperative = 1;
    submit_launch({grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream_handle,
                   &cooperative, 1},
                  handle, pointers, nullptr);
  });
}
