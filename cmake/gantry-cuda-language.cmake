# Gives C++20 to the .cu files of a project that has enabled CMake's CUDA language. It is not
# exported with the target, because the way to ask depends on the user's CMake.
function(_gantry_require_cuda_20 target)
  if(CMAKE_VERSION VERSION_LESS 3.25.2)
    # This one does not know that nvcc has C++20, and would refuse the feature.
    set_property(TARGET ${target} APPEND PROPERTY INTERFACE_COMPILE_OPTIONS
      $<BUILD_INTERFACE:$<$<COMPILE_LANGUAGE:CUDA>:-std=c++20>>)
  else()
    set_property(TARGET ${target} APPEND PROPERTY INTERFACE_COMPILE_FEATURES
      $<BUILD_INTERFACE:cuda_std_20>)
  endif()
endfunction()
