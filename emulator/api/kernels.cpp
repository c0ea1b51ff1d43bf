#include <algorithm>
#include <cstring>

#include "emulator/api/call.hpp"
#include "emulator/api/operations.hpp"
#include "emulator/capture.hpp"
#include "emulator/driver.hpp"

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
    // The count is an estimate, so it yields to the block size rather than limit it.
    case CU_FUNC_ATTRIBUTE_NUM_REGS:
      return as_int(std::min(info.registers, limits::registers_per_block / asked.max_threads()));
    case CU_FUNC_ATTRIBUTE_PTX_VERSION: return asked.ptx_architecture;
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION: return limits::architecture;
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
      return as_int(asked.max_dynamic_shared_bytes);
    case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT: return asked.shared_carveout;
    default: require(attribute < CU_FUNC_ATTRIBUTE_MAX); return 0;
  }
}

bool fits(extent size, extent limit) {
  return size.x != 0 && size.y != 0 && size.z != 0 && size.x <= limit.x && size.y <= limit.y &&
         size.z <= limit.z;
}

void check_shape(const function& launched, extent grid, extent block, unsigned shared_bytes) {
  require(fits(grid, limits::grid) && fits(block, limits::block));
  require(block.x * block.y * block.z <= launched.max_threads());
  require(launched.kernel->info.required_block.value_or(block) == block);
  require(shared_bytes <= launched.max_dynamic_shared_bytes);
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

}  // namespace

operation gantry::emulator::kernel_operation(const CUDA_KERNEL_NODE_PARAMS& given) {
  healthy_context();
  // With no `func` the driver would turn to `kern`, which no call here gives out.
  require(given.func != nullptr);
  const auto& launched = driver().functions.at(given.func);
  return make_operation(make_launch(*launched, {given.gridDimX, given.gridDimY, given.gridDimZ},
                                    {given.blockDimX, given.blockDimY, given.blockDimZ},
                                    given.sharedMemBytes, given.kernelParams, given.extra),
                        launched);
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
  return call("cuFuncSetAttribute", [&] {
    function& changed = usable_function(handle);
    if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) {
      const auto room = limits::opt_in_shared_bytes - changed.kernel->info.static_shared_bytes;
      require(value >= 0 && std::cmp_less_equal(value, room));
      changed.max_dynamic_shared_bytes = value;
    } else {
      require(attribute == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT);
      require(value >= CU_SHAREDMEM_CARVEOUT_DEFAULT && value <= CU_SHAREDMEM_CARVEOUT_MAX_SHARED);
      changed.shared_carveout = value;
    }
  });
}

CUresult cuLaunchKernel(CUfunction handle, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream_handle, void** pointers, void** extra) {
  return call("cuLaunchKernel", [&] {
    const auto current = current_context();
    const submission to{stream_handle};
    const auto& launched = driver().functions.at(handle);
    require(launched->owner == current && &to.in->owner() == current.get(),
            CUDA_ERROR_INVALID_HANDLE);
    launch_command what = make_launch(*launched, {grid_x, grid_y, grid_z},
                                      {block_x, block_y, block_z}, shared_bytes, pointers, extra);
    if (to.capturing) {
      to.capturing->add(*to.in, make_operation(std::move(what), launched));
    } else {
      to.in->submit(std::move(what));
    }
  });
}
