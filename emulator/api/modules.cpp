#include <algorithm>
#include <cstdio>
#include <cstring>
#include <span>

#include "emulator/api/call.hpp"
#include "emulator/capture.hpp"
#include "emulator/driver.hpp"
#include "emulator/image.hpp"

using namespace gantry::emulator;

namespace {

/// The options of one load. Those that only tune compiled code mean nothing here.
class jit_options {
 public:
  jit_options() = default;

  jit_options(unsigned count, const CUjit_option* names, void** values)
      : names_{names, count}, values_{values} {
    require(count == 0 || (names && values));
    for (const CUjit_option name : names_) require(name < CU_JIT_NUM_OPTIONS);
  }

  void report(std::string_view errors, std::chrono::duration<float, std::milli> elapsed) const {
    write_log(CU_JIT_INFO_LOG_BUFFER, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES, "");
    write_log(CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, errors);
    if (void** const slot = find(CU_JIT_WALL_TIME)) {
      const float milliseconds = elapsed.count();
      std::memcpy(slot, &milliseconds, sizeof milliseconds);
    }
  }

  [[nodiscard]] bool has_error_log() const { return find(CU_JIT_ERROR_LOG_BUFFER) != nullptr; }

 private:
  [[nodiscard]] void** find(CUjit_option name) const {
    const auto found = std::ranges::find(names_, name);
    return found == names_.end() ? nullptr : values_ + (found - names_.begin());
  }

  void write_log(CUjit_option buffer_name, CUjit_option size_name, std::string_view text) const {
    void** const buffer = find(buffer_name);
    void** const size = find(size_name);
    if (!buffer || !*buffer || !size) return;
    const auto capacity = static_cast<unsigned>(reinterpret_cast<std::uintptr_t>(*size));
    if (capacity == 0) return;
    auto* const log = static_cast<char*>(*buffer);
    const std::size_t length = text.copy(log, capacity - 1);
    log[length] = '\0';
    *size = reinterpret_cast<void*>(length);
  }

  std::span<const CUjit_option> names_;
  void** values_ = nullptr;
};

void load(CUmodule* handle, std::string_view image, const jit_options& options = {}) {
  const auto current = healthy_context();
  require(handle != nullptr);
  const auto start = std::chrono::steady_clock::now();
  try {
    *handle = load_module(current, ptx_of(image));
    options.report("", std::chrono::steady_clock::now() - start);
  } catch (const refusal& refused) {
    options.report(refused.what(), std::chrono::steady_clock::now() - start);
    if (!options.has_error_log() && *refused.what() != '\0') {
      std::fprintf(stderr, "gantry emulator: cannot load a module: %s\n", refused.what());
    }
    throw;
  }
}

std::string_view image_at(const void* image) {
  require(image != nullptr);
  return measure_image(image);
}

struct file_closer {
  void operator()(std::FILE* file) const { std::fclose(file); }
};

std::string read_file(const char* path) {
  require(path != nullptr);
  const unlocked scope;
  const std::unique_ptr<std::FILE, file_closer> file{std::fopen(path, "rb")};
  require(file != nullptr, CUDA_ERROR_FILE_NOT_FOUND);
  std::string bytes;
  std::array<char, 16'384> chunk{};
  while (!std::feof(file.get())) {
    bytes.append(chunk.data(), std::fread(chunk.data(), 1, chunk.size(), file.get()));
    require(!std::ferror(file.get()), CUDA_ERROR_FILE_NOT_FOUND);
  }
  return bytes;
}

const loaded_module& usable_module(CUmodule handle) {
  healthy_context();
  return *driver().modules.at(handle);
}

}  // namespace

CUresult cuModuleLoad(CUmodule* handle, const char* path) {
  return call("cuModuleLoad", [&] { load(handle, read_file(path)); });
}

CUresult cuModuleLoadData(CUmodule* handle, const void* image) {
  return call("cuModuleLoadData", [&] { load(handle, image_at(image)); });
}

CUresult cuModuleLoadFatBinary(CUmodule* handle, const void* image) {
  return call("cuModuleLoadFatBinary", [&] { load(handle, image_at(image)); });
}

CUresult cuModuleLoadDataEx(CUmodule* handle, const void* image, unsigned count,
                            CUjit_option* names, void** values) {
  return call("cuModuleLoadDataEx", [&] { load(handle, image_at(image), {count, names, values}); });
}

CUresult cuModuleUnload(CUmodule handle) {
  return call("cuModuleUnload", [&] {
    const auto current = current_context();
    require(driver().modules.at(handle)->owner == current, CUDA_ERROR_INVALID_CONTEXT);
    check_unsafe_call();
    unload_module(handle);
    return current->status();
  });
}

CUresult cuModuleGetFunction(CUfunction* found, CUmodule handle, const char* name) {
  return call("cuModuleGetFunction", [&] {
    const loaded_module& source = usable_module(handle);
    require(found && name);
    const loaded_kernel* const kernel = source.program->find_kernel(name);
    require(kernel != nullptr, CUDA_ERROR_NOT_FOUND);
    *found = source.functions[kernel - source.program->kernels().data()];
  });
}

CUresult cuModuleGetGlobal(CUdeviceptr* address, std::size_t* size, CUmodule handle,
                           const char* name) {
  return call("cuModuleGetGlobal", [&] {
    const loaded_module& source = usable_module(handle);
    require(name && (address || size));
    const auto variable = source.program->find_variable(name);
    require(variable.has_value(), CUDA_ERROR_NOT_FOUND);
    if (address) *address = variable->base;
    if (size) *size = variable->size;
  });
}

CUresult cuModuleGetFunctionCount(unsigned* count, CUmodule handle) {
  return call("cuModuleGetFunctionCount", [&] {
    required(count) = static_cast<unsigned>(driver().modules.at(handle)->functions.size());
  });
}

CUresult cuModuleEnumerateFunctions(CUfunction* functions, unsigned capacity, CUmodule handle) {
  return call("cuModuleEnumerateFunctions", [&] {
    const auto& all = usable_module(handle).functions;
    require(functions != nullptr);
    std::copy_n(all.begin(), std::min<std::size_t>(capacity, all.size()), functions);
  });
}

CUresult cuModuleGetLoadingMode(CUmoduleLoadingMode* mode) {
  return call("cuModuleGetLoadingMode", [&] { required(mode) = CU_MODULE_EAGER_LOADING; });
}
