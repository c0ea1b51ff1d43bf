add_executable(gantry-soak
  main.cpp owners.cpp round.cpp usage.cpp waits.cpp ../support/sanitizer_defaults.cpp)
target_link_libraries(gantry-soak PRIVATE gantry::asio gantry_cuda_headers ${CMAKE_DL_LIBS})
add_dependencies(gantry-soak
  kernels_runtime_kernels_ptx kernels_launcher_kernels_ptx kernels_tree_kernels_ptx)
# Debian's Boost.Context and oneTBB switch stacks without telling a sanitizer.
if(NOT GANTRY_SANITIZER)
  target_sources(gantry-soak PRIVATE task_waits.cpp)
  target_compile_definitions(gantry-soak PRIVATE GANTRY_SOAK_TASK_WAITS)
  target_link_libraries(gantry-soak PRIVATE gantry::fiber gantry::tbb)
endif()

add_test(NAME Soak.FiveSeconds COMMAND gantry-soak 5 1)
set_tests_properties(Soak.FiveSeconds PROPERTIES TIMEOUT 120 LABELS gantry-soak)
if(GANTRY_SANITIZER AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  target_compile_options(gantry-soak PRIVATE -Wno-tsan)  # Asio has fences, which it does not rely on for order.
endif()
