#pragma once

#include <string_view>

#include <gantry/detail/loaded_kernel.hpp>

struct CUfunc_st;

namespace gantry {
class device;
class program;
}  // namespace gantry

namespace gantry::detail {

/// Turns a __global__ function into the driver's handle. Gives the CUDA runtime's status.
using symbol_resolver = int (*)(CUfunc_st** function, const void* symbol);

ref<loaded_kernel> load_kernel(const program& code, std::string_view name,
                               const declaration& declared);
ref<loaded_kernel> load_kernel(const device& device, const void* symbol, symbol_resolver resolve,
                               const declaration& declared);
std::string_view kernel_name(const loaded_kernel* kernel) noexcept;

/// Defined only where nvcc compiles, because only there is the CUDA runtime sure to be linked.
template <class Signature>
struct cuda_runtime_needs_nvcc;

#ifdef __CUDACC__
template <class Signature>
struct cuda_runtime_needs_nvcc {
  static int resolve(CUfunc_st** function, const void* symbol) {
    return cudaGetFuncBySymbol(function, symbol);
  }
};
#endif

}  // namespace gantry::detail
