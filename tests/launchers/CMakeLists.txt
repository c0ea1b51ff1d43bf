gantry_add_test(gantry-launcher-tests
  SOURCES fan_out_test.cpp form_test.cpp nested_test.cpp
  LIBRARIES gantry_test_rig gantry_test_isolation)
# A sanitizer has its own operator new.
if(NOT GANTRY_SANITIZER)
  target_sources(gantry-launcher-tests PRIVATE ../../bench/allocations.cpp)
  target_compile_definitions(gantry-launcher-tests PRIVATE GANTRY_COUNTS_ALLOCATIONS)
endif()
gantry_compile_kernels(gantry-launcher-tests launcher_kernels.cu ARCH 90)
gantry_compile_kernels(gantry-launcher-tests tree_kernels.cu FLAGS -rdc=true)
gantry_compile_kernels(gantry-launcher-tests tree_kernels.cu FORMAT fatbin FLAGS -rdc=true --no-compress)

gantry_add_test(gantry-builder-tests
  SOURCES ../ptx/builder/builder_test.cpp ../ptx/builder/random_test.cpp
  LIBRARIES gantry_test_rig gantry_test_isolation GTest::gmock)

foreach(program launcher builder)
  target_compile_definitions(gantry-${program}-tests PRIVATE
    GANTRY_CUDA_BIN="${GANTRY_CUDA_BIN}" GANTRY_CUDADEVRT="${GANTRY_CUDADEVRT}")
endforeach()
