// The emulate case's kernels on PoCL, which compiles them. OpenCL is opened at run time, so the
// build needs nothing of it.

#include <dlfcn.h>

#include <cstdlib>
#include <stdexcept>
#include <string>
#include <string_view>

#include "bench/emulate.hpp"

namespace gantry::bench {
namespace {

constexpr const char* opencl_source = R"(
#define KERNEL(name, out, first, second) \
  kernel void name(global out, global const first, global const second, uint n, float factor)

KERNEL(saxpy, float* y, float* x, float* unused) {
  const uint i = get_global_id(0);
  if (i < n) y[i] = factor * x[i] + y[i];
}

KERNEL(matmul, float* c, float* a, float* b) {
  local float left[16][16], right[16][16];
  const uint row = get_global_id(1), column = get_global_id(0);
  const uint y = get_local_id(1), x = get_local_id(0);
  float sum = 0;
  for (uint start = 0; start < n; start += 16) {
    left[y][x] = a[row * n + start + x];
    right[y][x] = b[(start + y) * n + column];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint k = 0; k < 16; ++k) sum += left[y][k] * right[k][x];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  c[row * n + column] = sum;
}

KERNEL(divergent, uint* counts, float* unused, float* unused_too) {
#pragma OPENCL FP_CONTRACT OFF
  const uint row = get_global_id(1), column = get_global_id(0);
  const float real = column * factor - 2.0f, imaginary = row * factor - 1.5f;
  float x = 0, y = 0;
  uint count = 0;
  for (; count < 256 && x * x + y * y <= 4.0f; ++count) {
    const float next = x * x - y * y + real;
    y = (x + x) * y + imaginary;
    x = next;
  }
  counts[row * n + column] = count;
}

KERNEL(gather, float* to, float* table, uint* indices) {
  const uint i = get_global_id(0);
  if (i < n) to[i] = table[indices[i]];
}

KERNEL(one_lane, uint* result, float* unused, float* unused_too) {
  uint state = 1;
  for (uint i = 0; i < n; ++i) {
    state = state * 1664525u + i;
    state ^= state >> 13;
  }
  *result = state;
}
)";

// From the OpenCL specification.
constexpr unsigned cl_platform_name = 0x0902;
constexpr unsigned cl_device_max_compute_units = 0x1002;
constexpr std::uint64_t cl_device_type_cpu = 2;
constexpr std::uint64_t cl_mem_copy_host_ptr = 32;

/// Arguments must have the types that OpenCL declares. What is made lasts as long as the process.
struct opencl_library {
  void* handle;

  template <class Result = int, class... Arguments>
  Result attempt(const char* name, Arguments... arguments) const {
    void* const function = dlsym(handle, name);
    if (!function) throw std::runtime_error{std::string{"OpenCL lacks "} + name};
    return reinterpret_cast<Result (*)(Arguments...)>(function)(arguments...);
  }

  template <class... Arguments>
  void call(const char* name, Arguments... arguments) const {
    require_success(name, attempt(name, arguments...));
  }

  template <class... Arguments>
  void* make(const char* name, Arguments... arguments) const {
    int code = 0;
    void* const made = attempt<void*>(name, arguments..., &code);
    require_success(name, code);
    return made;
  }

  static void require_success(const char* name, int code) {
    if (code != 0) throw std::runtime_error{name + (" gave error " + std::to_string(code))};
  }
};

void* find_pocl_device(const opencl_library& cl) {
  std::array<void*, 16> platforms{};
  if (cl.attempt("clGetPlatformIDs", 16U, platforms.data(), nullptr) != 0) return nullptr;
  for (void* platform : platforms) {
    if (!platform) break;
    std::array<char, 256> name{};
    cl.call("clGetPlatformInfo", platform, cl_platform_name, name.size(), name.data(), nullptr);
    void* device = nullptr;
    if (std::string_view{name.data()} == "Portable Computing Language" &&
        cl.attempt("clGetDeviceIDs", platform, cl_device_type_cpu, 1U, &device, nullptr) == 0)
      return device;
  }
  return nullptr;
}

}  // namespace

workload_preparer open_pocl() {
  for (const char* limit : {"POCL_MAX_PTHREAD_COUNT", "POCL_CPU_MAX_CU_COUNT"})
    setenv(limit, "1", /*replace=*/1);
  const opencl_library cl{dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_LOCAL)};
  void* device = cl.handle ? find_pocl_device(cl) : nullptr;
  if (!device) return {};
  unsigned threads = 0;
  cl.call("clGetDeviceInfo", device, cl_device_max_compute_units, sizeof threads, &threads,
          nullptr);
  if (threads != 1) throw std::runtime_error{"PoCL does not keep to one thread"};
  void* context = cl.make("clCreateContext", nullptr, 1U, &device, nullptr, nullptr);
  void* queue = cl.make("clCreateCommandQueue", context, device, std::uint64_t{0});
  void* program = cl.make("clCreateProgramWithSource", context, 1U, &opencl_source, nullptr);
  cl.call("clBuildProgram", program, 1U, &device, "", nullptr, nullptr);

  return [=](const workload& work) -> prepared_workload {
    void* kernel = cl.make("clCreateKernel", program, work.name);
    unsigned index = 0;
    const auto pass = [&](auto value) {
      cl.call("clSetKernelArg", kernel, index++, sizeof value, &value);
      return value;
    };
    const auto upload = [&](const words& from) {
      return cl.make("clCreateBuffer", context, cl_mem_copy_host_ptr, 4 * from.size(), from.data());
    };
    void* out = pass(upload(work.out));
    pass(upload(work.first));
    pass(upload(work.second));
    pass(work.n);
    pass(work.factor);
    const std::array<std::size_t, 2> group{work.block[0], work.block[1]};
    const std::array<std::size_t, 2> all{group[0] * work.grid[0], group[1] * work.grid[1]};
    return {[=] {
              cl.call("clEnqueueNDRangeKernel", queue, kernel, 2U, nullptr, all.data(),
                      group.data(), 0U, nullptr, nullptr);
              cl.call("clFinish", queue);
            },
            [=, size = work.out.size()] {
              words result(size);
              cl.call("clEnqueueReadBuffer", queue, out, 1U, std::size_t{0}, 4 * size,
                      result.data(), 0U, nullptr, nullptr);
              return result;
            }};
  };
}

}  // namespace gantry::bench
