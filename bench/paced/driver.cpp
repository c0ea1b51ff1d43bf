// A stand-in with the driver's ABI, for benchmarks. It runs no kernels and moves no bytes. A
// launch, copy, fill or use of a graph is charged by the clock, and every other call is free.

#include <cuda.h>
#include <cudaTypedefs.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string_view>
#include <vector>

#include "bench/paced/timing.hpp"

using gantry::paced::due_time;
using gantry::paced::enqueue;

struct CUstream_st : due_time {};
struct CUevent_st : due_time {};

struct CUgraph_st {
  std::int64_t nodes = 0;
};
struct CUgraphExec_st : CUgraph_st {};

struct CUfunc_st {
  const char* name;
  std::vector<std::pair<std::size_t, std::size_t>> parameters;  // Offset and size.
  /// Whether its first argument is how long it runs, in nanoseconds.
  bool timed;
};

namespace {

std::array<CUfunc_st, 4>& kernels() {
  static auto* const all = new std::array{
      CUfunc_st{"saxpy", {{0, 4}, {8, 8}, {16, 8}, {24, 4}}, false},
      CUfunc_st{"scale", {{0, 4}, {8, 8}, {16, 8}, {24, 4}}, false},
      CUfunc_st{"shift", {{0, 4}, {8, 8}, {16, 8}, {24, 4}}, false},
      CUfunc_st{"busy", {{0, 8}}, true},
  };
  return *all;
}

template <class T, class Value>
CUresult give(T* out, Value value) {
  *out = static_cast<T>(value);
  return CUDA_SUCCESS;
}

template <class Handle>
CUresult give_placeholder(Handle** out) {
  static char nothing;
  return give(out, reinterpret_cast<Handle*>(&nothing));
}

CUresult give_address(CUdeviceptr* out, std::size_t bytes) {
  static std::atomic<CUdeviceptr> next{CUdeviceptr{1} << 48};
  return give(out, next.fetch_add((bytes + 255) / 256 * 256));
}

CUresult device_attribute(int* value, CUdevice_attribute which, CUdevice) {
  switch (which) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return give(value, 12);
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return give(value, 0);
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X: return give(value, 0x7fff'ffff);
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y:
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z: return give(value, 65535);
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y: return give(value, 1024);
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z: return give(value, 64);
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: return give(value, 48 << 10);
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE: return give(value, 32);
    default: return give(value, 1);
  }
}

CUresult find_kernel(CUfunction* function, CUmodule, const char* name) {
  auto* const found = std::ranges::find(kernels(), std::string_view{name}, &CUfunc_st::name);
  return found == kernels().end() ? CUDA_ERROR_NOT_FOUND : give(function, &*found);
}

CUresult kernel_parameter(CUfunction function, std::size_t index, std::size_t* offset,
                          std::size_t* size) {
  if (index >= function->parameters.size()) return CUDA_ERROR_INVALID_VALUE;
  std::tie(*offset, *size) = function->parameters[index];
  return CUDA_SUCCESS;
}

CUresult launch(CUfunction function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                unsigned, CUstream stream, void** arguments, void** extra) {
  std::int64_t duration = 0;
  if (function->timed) std::memcpy(&duration, arguments ? arguments[0] : extra[1], sizeof duration);
  enqueue(*stream, duration);
  return CUDA_SUCCESS;
}

CUresult query(const due_time* work) {
  return work->has_passed() ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

constexpr auto succeed = [](auto...) { return CUDA_SUCCESS; };
constexpr auto unsupported = [](auto...) { return CUDA_ERROR_NOT_SUPPORTED; };
constexpr auto add_node = [](CUgraphNode* node, CUgraph graph, auto...) {
  ++graph->nodes;
  return give_placeholder(node);
};
constexpr auto update_node = [](auto...) {
  gantry::paced::spend(gantry::paced::patch_cost);
  return CUDA_SUCCESS;
};
constexpr auto destroy = [](auto* handle) {
  delete handle;
  return CUDA_SUCCESS;
};
/// The stream is the last parameter of every copy and fill.
constexpr auto charge_as_launch = [](auto... arguments) {
  enqueue(*std::get<sizeof...(arguments) - 1>(std::tuple{arguments...}), 0);
  return CUDA_SUCCESS;
};

#define ENTRY(name, version, ...) \
  {"cu" #name, reinterpret_cast<void*>(static_cast<PFN_cu##name##_v##version>(__VA_ARGS__))}

const std::map<std::string_view, void*> entry_points{
    ENTRY(GetErrorName, 6000, unsupported),
    ENTRY(GetErrorString, 6000, unsupported),
    ENTRY(DeviceGetCount, 2000, [](int* count) { return give(count, 1); }),
    ENTRY(DeviceGet, 2000, [](CUdevice* device, int) { return give(device, 0); }),
    ENTRY(DeviceGetName, 2000,
          [](char* name, int size, CUdevice) {
            std::snprintf(name, size, "paced driver");
            return CUDA_SUCCESS;
          }),
    ENTRY(DeviceGetAttribute, 2000, device_attribute),
    ENTRY(DeviceTotalMem, 3020,
          [](std::size_t* bytes, CUdevice) { return give(bytes, 32L << 30); }),
    ENTRY(DevicePrimaryCtxRetain, 7000,
          [](CUcontext* out, CUdevice) { return give_placeholder(out); }),
    ENTRY(CtxPushCurrent, 4000, succeed),
    ENTRY(CtxPopCurrent, 4000, succeed),
    ENTRY(CtxGetStreamPriorityRange, 5050,
          [](int* least, int* greatest) { return give(least, *greatest = 0); }),
    ENTRY(MemAlloc, 3020, give_address),
    ENTRY(MemFree, 3020, succeed),
    ENTRY(MemHostAlloc, 2020,
          [](void** out, std::size_t bytes, unsigned) { return give(out, std::calloc(bytes, 1)); }),
    ENTRY(MemFreeHost, 2000,
          [](void* memory) {
            std::free(memory);
            return CUDA_SUCCESS;
          }),
    ENTRY(MemPoolCreate, 11020, [](CUmemoryPool* out, auto) { return give_placeholder(out); }),
    ENTRY(MemPoolDestroy, 11020, succeed),
    ENTRY(MemPoolSetAttribute, 11020, succeed),
    ENTRY(MemPoolTrimTo, 11020, succeed),
    ENTRY(MemAllocFromPoolAsync, 11020,
          [](CUdeviceptr* out, std::size_t bytes, auto...) { return give_address(out, bytes); }),
    ENTRY(MemcpyHtoDAsync, 3020, charge_as_launch),
    ENTRY(MemcpyDtoHAsync, 3020, charge_as_launch),
    ENTRY(MemcpyDtoDAsync, 3020, charge_as_launch),
    ENTRY(MemcpyPeerAsync, 4000, charge_as_launch),
    ENTRY(MemsetD8Async, 3020, charge_as_launch),
    ENTRY(MemsetD16Async, 3020, charge_as_launch),
    ENTRY(MemsetD32Async, 3020, charge_as_launch),
    ENTRY(MemsetD2D8Async, 3020, charge_as_launch),
    ENTRY(MemsetD2D32Async, 3020, charge_as_launch),
    ENTRY(ModuleLoadDataEx, 2010, [](CUmodule* out, auto...) { return give_placeholder(out); }),
    ENTRY(ModuleUnload, 2000, succeed),
    ENTRY(ModuleGetFunction, 2000, find_kernel),
    ENTRY(ModuleGetFunctionCount, 12040, unsupported),
    ENTRY(ModuleEnumerateFunctions, 12040, unsupported),
    ENTRY(FuncGetName, 12030, [](const char** name, CUfunction f) { return give(name, f->name); }),
    ENTRY(FuncLoad, 12040, succeed),
    ENTRY(FuncGetAttribute, 2020,
          [](int* value, CUfunction_attribute which, CUfunction) {
            return give(value, which == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK ? 1024 : 0);
          }),
    ENTRY(FuncGetParamInfo, 12040, kernel_parameter),
    ENTRY(LaunchKernel, 4000, launch),
    ENTRY(FuncSetAttribute, 9000, succeed),
    ENTRY(LaunchKernelEx, 11060, unsupported),
    ENTRY(OccupancyMaxActiveBlocksPerMultiprocessor, 6050, unsupported),
    ENTRY(OccupancyMaxPotentialBlockSize, 6050, unsupported),
    ENTRY(OccupancyMaxActiveClusters, 11070, unsupported),
    ENTRY(OccupancyMaxPotentialClusterSize, 11070, unsupported),
    ENTRY(GraphKernelNodeSetAttribute, 11000, unsupported),
    ENTRY(CtxGetLimit, 3010, unsupported),
    ENTRY(CtxSetLimit, 3010, unsupported),
    ENTRY(LinkCreate, 6050, unsupported),
    ENTRY(LinkAddData, 6050, unsupported),
    ENTRY(LinkAddFile, 6050, unsupported),
    ENTRY(LinkComplete, 5050, unsupported),
    ENTRY(LinkDestroy, 5050, unsupported),
    ENTRY(LaunchHostFunc, 10000,
          [](CUstream stream, CUhostFn function, void* data) {
            gantry::paced::call_when_done(*stream, function, data);
            return CUDA_SUCCESS;
          }),
    ENTRY(StreamCreateWithPriority, 5050,
          [](CUstream* out, auto...) { return give(out, new CUstream_st); }),
    ENTRY(StreamDestroy, 4000, destroy),
    ENTRY(StreamQuery, 2000, [](CUstream stream) { return query(stream); }),
    ENTRY(StreamSynchronize, 2000,
          [](CUstream stream) {
            while (!stream->has_passed()) {
            }
            return CUDA_SUCCESS;
          }),
    ENTRY(StreamWaitEvent, 3020,
          [](CUstream stream, CUevent event, unsigned) {
            stream->at = std::max(stream->at.load(), event->at.load());
            return CUDA_SUCCESS;
          }),
    ENTRY(EventCreate, 2000, [](CUevent* out, unsigned) { return give(out, new CUevent_st); }),
    ENTRY(EventDestroy, 4000, destroy),
    ENTRY(EventRecord, 2000,
          [](CUevent event, CUstream stream) {
            event->at.store(stream->at.load(), std::memory_order_relaxed);
            return CUDA_SUCCESS;
          }),
    ENTRY(EventQuery, 2000, [](CUevent event) { return query(event); }),
    ENTRY(EventElapsedTime, 2000,
          [](float* milliseconds, CUevent start, CUevent end) {
            return give(milliseconds, static_cast<double>(end->at - start->at) / 1e6);
          }),
    ENTRY(GraphCreate, 10000, [](CUgraph* out, unsigned) { return give(out, new CUgraph_st); }),
    ENTRY(GraphDestroy, 10000, destroy),
    ENTRY(GraphAddKernelNode, 12000, add_node),
    ENTRY(GraphAddMemcpyNode, 10000, add_node),
    ENTRY(GraphAddMemsetNode, 10000, add_node),
    ENTRY(GraphAddEmptyNode, 10000, add_node),
    ENTRY(GraphAddChildGraphNode, 10000, unsupported),
    ENTRY(GraphInstantiateWithFlags, 11040,
          [](CUgraphExec* out, CUgraph graph, auto) {
            gantry::paced::spend(graph->nodes * gantry::paced::build_cost_per_node);
            return give(out, new CUgraphExec_st{*graph});
          }),
    ENTRY(GraphExecKernelNodeSetParams, 12000, update_node),
    ENTRY(GraphExecMemcpyNodeSetParams, 10020, update_node),
    ENTRY(GraphExecMemsetNodeSetParams, 10020, update_node),
    ENTRY(GraphExecChildGraphNodeSetParams, 11010, unsupported),
    ENTRY(GraphLaunch, 10000,
          [](CUgraphExec exec, CUstream stream) {
            enqueue(*stream,
                    gantry::paced::costs_charged ? exec->nodes * gantry::paced::node_duration : 0);
            return CUDA_SUCCESS;
          }),
    ENTRY(GraphExecDestroy, 10000, destroy),
    ENTRY(StreamBeginCapture, 10010, unsupported),
    ENTRY(StreamEndCapture, 10000, unsupported),
};

}  // namespace

extern "C" {

[[gnu::visibility("default")]] CUresult cuInit(unsigned) {
  return CUDA_SUCCESS;
}

[[gnu::visibility("default")]] CUresult cuDriverGetVersion(int* version) {
  return give(version, 13000);
}

[[gnu::visibility("default")]] CUresult cuGetProcAddress(const char* name, void** function, int,
                                                         cuuint64_t,
                                                         CUdriverProcAddressQueryResult*) {
  const auto found = entry_points.find(name);
  return give(function, found == entry_points.end() ? nullptr : found->second);
}

[[gnu::visibility("default")]] void cuPacedSetCosts(bool charged) {
  gantry::paced::costs_charged = charged;
}

}  // extern "C"
