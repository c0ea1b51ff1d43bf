#pragma once

#include <cstddef>

// Memory for operations. One thread allocates and another frees, so each thread keeps a small
// magazine of nodes and trades whole magazines with a shared depot: no lock, and no allocation
// once warm. The depot keeps at most 16 MiB in each of three sizes.
namespace gantry::detail {

void* allocate_node(std::size_t bytes);
/// `bytes` is what was asked for.
void free_node(void* node, std::size_t bytes) noexcept;

}  // namespace gantry::detail
