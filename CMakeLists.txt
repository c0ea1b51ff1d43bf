cmake_minimum_required(VERSION 3.21)
project(gantry VERSION 0.1.0 DESCRIPTION "Asynchronous GPU job scheduling" LANGUAGES CXX)

option(GANTRY_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(GANTRY_BUILD_TOOLS "Build the command line, examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(GANTRY_WERROR "Treat warnings as errors" OFF)
set(GANTRY_SANITIZER "" CACHE STRING "A value for -fsanitize=, such as thread or address")

include(GNUInstallDirs)
include(cmake/compile_options.cmake)
include(cmake/cuda_toolkit.cmake)
find_package(Threads REQUIRED)

add_subdirectory(ptx)
add_subdirectory(emulator)

if(GANTRY_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
