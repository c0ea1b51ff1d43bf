#pragma once

#include <array>
#include <atomic>
#include <source_location>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "tests/driver/loader.hpp"

namespace gantry::testing {

/// For a call that must succeed.
inline void ok(CUresult code, std::source_location where = std::source_location::current()) {
  if (code == CUDA_SUCCESS) return;
  throw std::runtime_error{std::string{where.file_name()} + ":" + std::to_string(where.line()) +
                           ": the driver returned " + std::to_string(code)};
}

inline CUdeviceptr address_of(const void* pinned) {
  return reinterpret_cast<CUdeviceptr>(pinned);
}

/// Device 0's primary context, made current, with the test kernels loaded. What it makes lasts as
/// long as the process, which serves one test or one measurement.
class workbench {
 public:
  /// Needs a loaded driver.
  void start() {
    ok(cuInit(0));
    ok(cuDevicePrimaryCtxRetain(&primary, 0));
    ok(cuCtxSetCurrent(primary));
    kernels = load_kernels();
  }

  /// Loads every kernel now, because a lazy load could wait for a gate.
  static CUmodule load_kernels() {
    CUmodule loaded = nullptr;
    ok(cuModuleLoad(&loaded, kernel_path("driver_kernels.ptx").c_str()));
    unsigned count = 0;
    ok(cuModuleGetFunctionCount(&count, loaded));
    std::vector<CUfunction> functions(count);
    ok(cuModuleEnumerateFunctions(functions.data(), count, loaded));
    for (CUfunction each : functions) ok(cuFuncLoad(each));
    return loaded;
  }

  [[nodiscard]] CUfunction kernel(const char* name) const {
    CUfunction found = nullptr;
    ok(cuModuleGetFunction(&found, kernels, name));
    return found;
  }

  /// On one thread.
  template <class... Arguments>
  CUresult launch(const char* name, CUstream stream, Arguments... arguments) const {
    std::array<void*, sizeof...(Arguments) + 1> pointers{&arguments...};
    return cuLaunchKernel(kernel(name), 1, 1, 1, 1, 1, 1, 0, stream, pointers.data(), nullptr);
  }

  static CUstream make_stream(unsigned flags = CU_STREAM_NON_BLOCKING) {
    CUstream made = nullptr;
    ok(cuStreamCreate(&made, flags));
    return made;
  }

  static CUevent make_event(unsigned flags = CU_EVENT_DEFAULT) {
    CUevent made = nullptr;
    ok(cuEventCreate(&made, flags));
    return made;
  }

  static CUmemoryPool make_pool(std::size_t max_bytes = 0) {
    const CUmemPoolProps properties{.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                    .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0},
                                    .maxSize = max_bytes};
    CUmemoryPool made = nullptr;
    ok(cuMemPoolCreate(&made, &properties));
    return made;
  }

  static CUdeviceptr allocate(std::size_t bytes) {
    CUdeviceptr made = 0;
    ok(cuMemAlloc(&made, bytes));
    return made;
  }

  static CUdeviceptr allocate_on(CUstream stream, std::size_t bytes) {
    CUdeviceptr made = 0;
    ok(cuMemAllocAsync(&made, bytes, stream));
    return made;
  }

  static unsigned* pinned_word(unsigned value = 0) {
    void* made = nullptr;
    ok(cuMemHostAlloc(&made, sizeof value, CU_MEMHOSTALLOC_DEVICEMAP));
    return new (made) unsigned{value};
  }

  template <class T = unsigned>
  static T read(CUdeviceptr address) {
    T value{};
    ok(cuMemcpyDtoH(&value, address, sizeof value));
    return value;
  }

  CUcontext primary = nullptr;
  CUmodule kernels = nullptr;
};

/// Holds a stream up with a kernel that spins, until it is opened or destroyed. Make it after all
/// else: on a GPU, an allocation may wait for that kernel.
class gate {
 public:
  gate(const workbench& bench, CUstream stream, unsigned* flag = workbench::pinned_word())
      : flag_{flag} {
    ok(bench.launch("spin", stream, flag_));
  }
  gate(const gate&) = delete;
  gate& operator=(const gate&) = delete;
  ~gate() { open(); }

  void open() {
    if (flag_) std::atomic_ref{*std::exchange(flag_, nullptr)}.store(1);
  }

 private:
  unsigned* flag_;
};

}  // namespace gantry::testing
