# Optimised, since only then can a thread-local's address be kept across a change of thread.
if(NOT GANTRY_SANITIZER)
  add_compile_options(-O2)
elseif(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  add_compile_options(-Wno-tsan)  # Asio has fences, which it does not rely on for order.
endif()

gantry_add_test(gantry-asio-tests SOURCES asio_test.cpp
  LIBRARIES gantry_test_rig gantry_test_isolation gantry::asio)

# Debian's Boost.Context and oneTBB switch stacks without telling a sanitizer, which then reports
# errors in code that has none.
if(NOT GANTRY_SANITIZER)
  gantry_add_test(gantry-task-tests SOURCES task_test.cpp
    LIBRARIES gantry_test_rig gantry_test_isolation gantry::fiber gantry::tbb)
endif()
