include(CMakeFindDependencyMacro)
find_dependency(Threads)
find_dependency(spdlog CONFIG)

# Only the users of gantry::asio, gantry::fiber and gantry::tbb need these.
find_package(Boost 1.81 CONFIG QUIET OPTIONAL_COMPONENTS fiber)
find_package(TBB CONFIG QUIET)

include(${CMAKE_CURRENT_LIST_DIR}/gantry-targets.cmake)

# The emulator is opened by name at run time, wherever this prefix now is.
get_filename_component(gantry_emulator_dir ${CMAKE_CURRENT_LIST_DIR}/../../gantry ABSOLUTE)
set_property(TARGET gantry::gantry APPEND PROPERTY
  INTERFACE_LINK_OPTIONS "LINKER:-rpath,${gantry_emulator_dir}")
unset(gantry_emulator_dir)
