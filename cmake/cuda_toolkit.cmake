# Finds nvcc and cuda.h. CMake's own CUDA support is not used: it needs a toolkit laid out by
# NVIDIA's installer, and the wheels that scripts/setup unpacks into .toolkit/ are not.
function(gantry_check_nvcc result candidate)
  execute_process(COMMAND ${candidate} --version OUTPUT_VARIABLE banner ERROR_QUIET)
  if(NOT banner MATCHES "release ([0-9]+\\.[0-9]+)" OR CMAKE_MATCH_1 VERSION_LESS 13.0)
    message(STATUS "Passing over ${candidate}: Gantry needs CUDA 13.0 or later")
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()
find_program(GANTRY_NVCC nvcc REQUIRED VALIDATOR gantry_check_nvcc
  HINTS ENV CUDA_HOME ENV CUDA_PATH
  PATHS /usr/local/cuda ${PROJECT_SOURCE_DIR}/.toolkit/nvidia/cu13
  PATH_SUFFIXES bin)
file(REAL_PATH ${GANTRY_NVCC} gantry_nvcc_file)
cmake_path(GET gantry_nvcc_file PARENT_PATH GANTRY_CUDA_BIN)
cmake_path(GET GANTRY_CUDA_BIN PARENT_PATH GANTRY_CUDA_ROOT)
find_path(GANTRY_CUDA_INCLUDE cudaTypedefs.h REQUIRED HINTS ${GANTRY_CUDA_ROOT}/include)
find_file(GANTRY_CUDADEVRT libcudadevrt.a REQUIRED HINTS ${GANTRY_CUDA_ROOT} PATH_SUFFIXES lib64 lib)

add_library(gantry_cuda_headers INTERFACE)
target_include_directories(gantry_cuda_headers SYSTEM INTERFACE ${GANTRY_CUDA_INCLUDE})

# Kernels lie beside bin/, so a copy of the two folders runs anywhere.
set(GANTRY_KERNEL_DIR ${PROJECT_BINARY_DIR}/kernels)
file(MAKE_DIRECTORY ${GANTRY_KERNEL_DIR})

# gantry_compile_kernels(<target> <file.cu> [NAME <name>] [FORMAT ptx|fatbin|cubin] [ARCH <nn>]
#                        [FLAGS <nvcc flag>...])
# Builds kernels/<name>.<format> before <target>.
function(gantry_compile_kernels target source)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "NAME;FORMAT;ARCH" "FLAGS")
  cmake_path(ABSOLUTE_PATH source)
  if(NOT arg_NAME)
    cmake_path(GET source STEM arg_NAME)
  endif()
  if(NOT arg_FORMAT)
    set(arg_FORMAT ptx)
  endif()
  if(NOT arg_ARCH)
    set(arg_ARCH 75)
  endif()
  set(output ${GANTRY_KERNEL_DIR}/${arg_NAME}.${arg_FORMAT})
  set(step kernels_${arg_NAME}_${arg_FORMAT})
  if(NOT TARGET ${step})
    set(depfile ${CMAKE_CURRENT_BINARY_DIR}/${step}.d)
    add_custom_command(OUTPUT ${output}
      COMMAND ${GANTRY_NVCC} -std=c++20 -${arg_FORMAT} -arch=sm_${arg_ARCH} -Werror all-warnings
              -I${PROJECT_SOURCE_DIR} -I${PROJECT_SOURCE_DIR}/include ${arg_FLAGS} -MD -MF ${depfile} ${source} -o ${output}
      DEPENDS ${source} DEPFILE ${depfile} VERBATIM)
    add_custom_target(${step} DEPENDS ${output})
  endif()
  add_dependencies(${target} ${step})
endfunction()
