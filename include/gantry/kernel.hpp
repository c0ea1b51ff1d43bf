#pragma once

#include <initializer_list>
#include <source_location>
#include <span>
#include <string_view>
#include <type_traits>

#include <gantry/detail/access.hpp>
#include <gantry/detail/loaded_kernel.hpp>
#include <gantry/detail/signature.hpp>
#include <gantry/device.hpp>
#include <gantry/program.hpp>

struct CUfunc_st;

namespace gantry {

namespace detail {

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

}  // namespace detail

template <class Signature>
class kernel;

/// A loaded kernel with a C++ signature. Copies share it, and it keeps its program loaded.
/// Thread-safe. Constructing one loads its code, so its first launch does not stall.
template <class... Params>
class kernel<void(Params...)> {
  static_assert((std::is_trivially_copyable_v<Params> && ...),
                "a kernel takes its parameters by value, as plain bytes");

 public:
  /// No kernel. Launching it throws invalid_launch.
  kernel() = default;

  /// Throws unknown_kernel, or wrong_signature if Params differ from the kernel's real list.
  kernel(const program& code, std::string_view name,
         std::source_location site = std::source_location::current())
      : kernel{code, name, {}, site} {}

  /// The same, with a name for each argument, for `arg` and for printing. nvcc's code has none.
  /// Throws invalid_argument unless they are as many as the arguments, and all different.
  kernel(const program& code, std::string_view name, std::initializer_list<std::string_view> names,
         std::source_location site = std::source_location::current())
      : state_{detail::load_kernel(code, name, {layout::parameters, site, names})} {}

  /// From a __global__ function of this executable, in a file that nvcc compiles.
  kernel(const device& device, void (*function)(Params...),
         std::initializer_list<std::string_view> names = {},
         std::source_location site = std::source_location::current())
      : state_{detail::load_kernel(device, reinterpret_cast<const void*>(function),
                                   &detail::cuda_runtime_needs_nvcc<void(Params...)>::resolve,
                                   {layout::parameters, site, names})} {}

  [[nodiscard]] std::string_view name() const noexcept { return detail::kernel_name(state_.get()); }

 private:
  friend detail::access;
  using layout = detail::signature<Params...>;

  detail::ref<detail::loaded_kernel> state_;
};

template <class... Params>
kernel(const device&, void (*)(Params...), std::initializer_list<std::string_view> = {})
    -> kernel<void(Params...)>;

}  // namespace gantry
