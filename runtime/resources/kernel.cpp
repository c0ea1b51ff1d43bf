#include <gantry/kernel.hpp>

#include <algorithm>

#include <gantry/detail/arguments.hpp>

#include "runtime/resources/kernel_state.hpp"
#include "runtime/resources/program_state.hpp"

namespace gantry::detail {
namespace {

std::atomic<std::uint32_t> last_serial{0};

std::vector<parameter> real_parameters(const kernel_state& kernel,
                                       std::span<const parameter_kind> kinds) {
  std::vector<parameter> found;
  while (true) {
    const std::size_t index = found.size();
    parameter next{0, 0, index < kinds.size() ? kinds[index] : parameter_kind::other};
    const CUresult result =
        kernel.device.api.function_parameter(kernel.handle, index, &next.offset, &next.size);
    if (result == CUDA_ERROR_INVALID_VALUE) return found;  // One past the last.
    kernel.device.check(result, "reading the parameters of kernel " + in_quotes(kernel.name));
    found.push_back(next);
  }
}

/// PTX calls a pointer an integer, so those two cannot be told apart.
std::string kind_name(const parameter& one) {
  if (one.kind == parameter_kind::aggregate) return "a struct";
  return one.kind == parameter_kind::floating ? "floating point" : "an integer or pointer";
}

bool kinds_clash(const parameter& declared, const parameter& real) {
  const bool both_known =
      declared.kind != parameter_kind::other && real.kind != parameter_kind::other;
  // PTX has no scalar wider than 8 bytes.
  return both_known && declared.size <= 8 && kind_name(declared) != kind_name(real);
}

void check_signature(const kernel_state& kernel, std::span<const parameter> declared,
                     std::span<const parameter> real, std::source_location site) {
  const auto refuse = [&](const std::string& difference) {
    raise(errc::wrong_signature, "kernel {} {}, at {}", in_quotes(kernel.name), difference,
          describe(site));
  };
  if (real.size() != declared.size()) {
    refuse(
        fmt::format("takes {} parameters, and the signature has {}", real.size(), declared.size()));
  }
  for (std::size_t i = 0; i < real.size(); ++i) {
    const auto differ = [&](const std::string& is, const std::string& said) {
      refuse(fmt::format("has {} as parameter {}, and the signature has {}", is, i + 1, said));
    };
    if (real[i].size != declared[i].size) {
      differ(fmt::format("{} bytes", real[i].size), fmt::format("{} bytes", declared[i].size));
    }
    if (kinds_clash(declared[i], real[i])) {
      differ(kind_name(real[i]), kind_name(declared[i]));
    }
  }
}

[[noreturn]] void refuse_name(const program_state& program, const std::string& name,
                              std::source_location site) {
  constexpr std::size_t most_listed = 64;
  const std::vector<std::string> names = program.kernel_names();
  std::string present = names.empty() ? "none" : "";
  for (std::size_t i = 0; i < std::min(names.size(), most_listed); ++i) {
    present += (i > 0 ? ", " : "") + in_quotes(names[i]);
  }
  if (names.size() > most_listed)
    present += fmt::format(" and {} more", names.size() - most_listed);
  throw error{errc::unknown_kernel,
              fmt::format("{} has no kernel {}, at {}. It has: {}", program.origin, in_quotes(name),
                          describe(site), present),
              CUDA_ERROR_NOT_FOUND};
}

}  // namespace

kernel_state::kernel_state(device_state& on, ref<counted> code, CUfunction function,
                           std::string called, std::span<const parameter> declared,
                           const ptx_facts& facts, std::source_location site)
    : loaded_kernel{on},
      handle{function},
      name{std::move(called)},
      serial{++last_serial},
      program_{std::move(code)},
      declared_{declared.begin(), declared.end()} {
  const std::string action = "loading kernel " + in_quotes(name);
  device.check(device.api.function_load(handle), action);
  const auto attribute = [&](CUfunction_attribute which) {
    int value = 0;
    device.check(device.api.function_attribute(&value, which, handle), action);
    return value;
  };
  max_grid_ = device.properties.max_grid;
  max_block_ = device.properties.max_block;
  max_threads_ = attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  static_shared_bytes_ = attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
  max_shared_bytes_ = attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
  if (facts.required_block) {
    max_block_ = *facts.required_block;
    min_threads_ = max_block_.x * max_block_.y * max_block_.z;
  }

  const std::vector<parameter> real = real_parameters(*this, facts.parameter_kinds);
  check_signature(*this, declared, real, site);
  realigned_ = !std::ranges::equal(real, declared, {}, &parameter::offset, &parameter::offset);
}

std::vector<void*> kernel_state::point_into(std::span<std::byte> arguments) const {
  std::vector<void*> pointers;
  pointers.reserve(declared_.size());
  for (const parameter& each : declared_) pointers.push_back(&arguments[each.offset]);
  return pointers;
}

void kernel_state::require_empty(const shape& geometry) const {
  const auto refuse = [&](std::string_view field, const auto& value, const std::string& limit) {
    raise(errc::invalid_launch, "kernel {}: {} is {}, and {}, at {}", in_quotes(name), field, value,
          limit, describe(geometry.site));
  };
  const auto check = [&](std::string_view what, const extent& size, const extent& most) {
    for (const auto& [axis, member] :
         {std::pair{'x', &extent::x}, std::pair{'y', &extent::y}, std::pair{'z', &extent::z}}) {
      if (size.*member >= 1 && size.*member <= most.*member) continue;
      refuse(fmt::format("{}.{}", what, axis), size.*member,
             fmt::format("the device takes 1 to {}", most.*member));
    }
  };
  const extent& grid = geometry.grid;
  if (!geometry.may_be_empty || std::min({grid.x, grid.y, grid.z}) != 0) {
    check("grid", grid, device.properties.max_grid);
  }
  check("block", geometry.block, device.properties.max_block);
  if (min_threads_ > 0 && geometry.block != max_block_) {
    const auto spell = [](const extent& size) {
      return fmt::format("{} x {} x {}", size.x, size.y, size.z);
    };
    refuse("block", spell(geometry.block), "this kernel takes only " + spell(max_block_));
  }
  const std::int64_t threads = geometry.block.x * geometry.block.y * geometry.block.z;
  if (threads > max_threads_) {
    refuse("the number of threads in a block", threads,
           fmt::format("this kernel takes at most {}", max_threads_));
  }
  if (geometry.shared_bytes > max_shared_bytes_) {
    refuse("shared_bytes", geometry.shared_bytes,
           fmt::format("this kernel takes at most {} beside its {} static bytes", max_shared_bytes_,
                       static_shared_bytes_));
  }
}

ref<loaded_kernel> load_kernel(const program& code, std::string_view name,
                               std::span<const parameter> declared, std::source_location site) {
  program_state& program = state_of(code);
  device_state& device = program.device;
  const device_scope scope{device};
  const std::string called{name};
  if (called.empty() || called.find('\0') != std::string::npos) refuse_name(program, called, site);
  CUfunction function = nullptr;
  const CUresult result = device.api.module_function(&function, program.handle, called.c_str());
  if (result == CUDA_ERROR_NOT_FOUND) refuse_name(program, called, site);
  device.check(result, "finding kernel " + in_quotes(name));

  const auto known = program.kernel_facts.find(name);
  return make_ref<kernel_state>(device, ref<counted>::share(&program), function, called, declared,
                                known != program.kernel_facts.end() ? known->second : ptx_facts{},
                                site);
}

ref<loaded_kernel> load_kernel(const gantry::device& on, const void* symbol,
                               symbol_resolver resolve, std::span<const parameter> declared,
                               std::source_location site) {
  device_state& device = *access::state(on);
  const device_scope scope{device};
  CUfunction function = nullptr;
  if (const int status = resolve(&function, symbol)) {
    throw error{errc::unknown_kernel,
                fmt::format("cudaGetFuncBySymbol gave status {}, at {}. A kernel from a __global__ "
                            "function needs NVIDIA's driver, and code compiled for sm_{}",
                            status, describe(site), device.properties.compute_capability),
                status};
  }
  const char* name = nullptr;
  device.check(device.api.function_name(&name, function), "naming a __global__ function");
  return make_ref<kernel_state>(device, ref<counted>{}, function, name, declared, ptx_facts{},
                                site);
}

std::string_view kernel_name(const loaded_kernel* kernel) noexcept {
  if (!kernel) return {};
  return static_cast<const kernel_state*>(kernel)->name;
}

void refuse_argument(const loaded_kernel* kernel, std::source_location site, std::size_t index,
                     const std::string& why) {
  raise(errc::invalid_launch, "kernel {}: argument {} is {}, at {}", in_quotes(kernel_name(kernel)),
        index + 1, why, describe(site));
}

}  // namespace gantry::detail
