#pragma once

#include <cuda.h>

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "emulator/engine/engine.hpp"
#include "emulator/memory.hpp"

namespace gantry::emulator {

class context;

struct function {
  std::shared_ptr<context> owner;
  CUmodule parent = nullptr;
  std::shared_ptr<const loaded_kernel> kernel;  ///< Shares ownership of its program.
  std::uint32_t max_dynamic_shared_bytes = 0;
  int shared_carveout = CU_SHAREDMEM_CARVEOUT_DEFAULT;
  int ptx_architecture = 0;
  ticket unloaded_at = ticket::never;  ///< A graph may still hold the function then.

  [[nodiscard]] std::uint32_t max_threads() const;
};

struct loaded_module {
  std::shared_ptr<context> owner;
  std::shared_ptr<const loaded_program> program;
  std::vector<CUfunction> functions;  ///< In the order of the program's kernels.
  std::vector<std::shared_ptr<memory_block>> variables;
};

/// Lets go of the lock while it parses. A refusal's reason is the text for the error log.
CUmodule load_module(const std::shared_ptr<context>& owner, std::string_view ptx_text);

/// The handles die at once. The variables are freed when the context's work has ended.
void unload_module(CUmodule handle);

}  // namespace gantry::emulator
