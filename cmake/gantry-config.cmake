include(CMakeFindDependencyMacro)
find_dependency(Threads)
find_dependency(spdlog CONFIG)

# Only the users of gantry::asio, gantry::fiber and gantry::tbb need these.
find_package(Boost 1.81 CONFIG QUIET OPTIONAL_COMPONENTS fiber)
find_package(TBB CONFIG QUIET)

include(${CMAKE_CURRENT_LIST_DIR}/gantry-targets.cmake)
