#pragma once

#include <string>

#include "runtime/resources/program_state.hpp"

namespace gantry::detail {

struct load_result {
  CUresult code;
  std::string log;
};

/// Gives the program its handle, linking the device runtime if the image calls it. `image` is
/// checked PTX, a cubin or a fatbin. Throws unreadable_file if that library cannot be found.
load_result load_module(program_state& program, const std::string& image);

}  // namespace gantry::detail
