# Finds nvcc, for Gantry's build and for its users' kernels. CMake's own CUDA support is not used:
# it needs a toolkit laid out by NVIDIA's installer, and the wheels of scripts/setup are not.

function(_gantry_check_nvcc result candidate)
  execute_process(COMMAND "${candidate}" --version OUTPUT_VARIABLE banner ERROR_QUIET)
  if(NOT banner MATCHES "release ([0-9]+\\.[0-9]+)" OR CMAKE_MATCH_1 VERSION_LESS 13.0)
    message(STATUS "Passing over ${candidate}: Gantry needs CUDA 13.0 or later")
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

# Sets the cache entry GANTRY_NVCC. The toolkit in `last_resort` is tried after the machine's own.
function(_gantry_find_nvcc last_resort)
  get_filename_component(chosen "${CMAKE_CUDA_COMPILER}" DIRECTORY)
  find_program(GANTRY_NVCC nvcc VALIDATOR _gantry_check_nvcc DOC "nvcc, of CUDA 13.0 or later"
    HINTS ${chosen} ${CUDAToolkit_ROOT} ENV CUDA_HOME ENV CUDA_PATH
    PATHS /usr/local/cuda "${last_resort}"
    PATH_SUFFIXES bin)
  if(NOT EXISTS "${GANTRY_NVCC}")
    message(FATAL_ERROR "Gantry needs nvcc of CUDA 13.0 or later, and found none (GANTRY_NVCC is "
      "'${GANTRY_NVCC}'). Put it on PATH, set CUDA_HOME to its toolkit, or give -DGANTRY_NVCC=<file>. "
      "In Gantry's checkout, scripts/setup fetches one.")
  endif()
endfunction()
