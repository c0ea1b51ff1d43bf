# What needs NVIDIA's own libraries. It is compiled everywhere, and skips itself without a GPU.
find_library(GANTRY_CUDART cudart_static REQUIRED
  HINTS ${GANTRY_CUDA_ROOT} PATH_SUFFIXES lib64 lib)

set(object ${CMAKE_CURRENT_BINARY_DIR}/cuda_code.o)
add_custom_command(OUTPUT ${object}
  COMMAND ${GANTRY_NVCC} -std=c++20 -arch=sm_75 -Werror all-warnings -Xcompiler -fPIC
          -I${PROJECT_SOURCE_DIR} -I${PROJECT_SOURCE_DIR}/include -MD -MF ${object}.d
          -c ${CMAKE_CURRENT_SOURCE_DIR}/cuda_code.cu -o ${object}
  DEPENDS cuda_code.cu DEPFILE ${object}.d VERBATIM)

gantry_add_test(gantry-interop-tests SOURCES interop_test.cpp ${object}
  LIBRARIES gantry_test_rig gantry_test_isolation ${GANTRY_CUDART} rt)
