# Kernels as files, for the tests and examples that load them so.
# They lie beside bin/, so a copy of the two folders runs anywhere.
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
