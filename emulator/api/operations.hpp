#pragma once

// A node's parameters, checked and copied. Each is defined beside the stream call of its kind,
// whose checks it shares.

#include <cuda.h>

#include "emulator/graph.hpp"

namespace gantry::emulator {

operation kernel_operation(const CUDA_KERNEL_NODE_PARAMS& given);
operation copy_operation(const CUDA_MEMCPY3D& given, CUcontext where);
operation fill_operation(const CUDA_MEMSET_NODE_PARAMS& given, CUcontext where);

}  // namespace gantry::emulator
