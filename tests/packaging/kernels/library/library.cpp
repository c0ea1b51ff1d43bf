#include "same.cu.hpp"

std::string_view ptx_of_library() {
  return kernels::same_ptx();
}
