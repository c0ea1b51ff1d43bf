# The parts of the CUDA toolkit that the build uses.
include(${CMAKE_CURRENT_LIST_DIR}/gantry-nvcc.cmake)
_gantry_find_nvcc(${PROJECT_SOURCE_DIR}/.toolkit/nvidia/cu13)
file(REAL_PATH ${GANTRY_NVCC} gantry_nvcc_file)
cmake_path(GET gantry_nvcc_file PARENT_PATH GANTRY_CUDA_BIN)
cmake_path(GET GANTRY_CUDA_BIN PARENT_PATH GANTRY_CUDA_ROOT)
find_path(GANTRY_CUDA_INCLUDE cudaTypedefs.h REQUIRED HINTS ${GANTRY_CUDA_ROOT}/include)
find_file(GANTRY_CUDADEVRT libcudadevrt.a REQUIRED HINTS ${GANTRY_CUDA_ROOT} PATH_SUFFIXES lib64 lib)

add_library(gantry_cuda_headers INTERFACE)
target_include_directories(gantry_cuda_headers SYSTEM INTERFACE ${GANTRY_CUDA_INCLUDE})
