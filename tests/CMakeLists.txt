find_package(GTest REQUIRED)
include(GoogleTest)

# gantry_add_test(<name> SOURCES <file>... [LIBRARIES <target>...])
# One program, bin/<name>. CTest runs each of its cases in a process of its own.
function(gantry_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE GTest::gtest_main ${arg_LIBRARIES})
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 120 LABELS ${name})
endfunction()

add_subdirectory(ptx)
add_subdirectory(emulator)
add_subdirectory(driver)
