# The header-only ways to wait. Each brings its own library, and is left out without it.
find_package(Boost 1.81 CONFIG REQUIRED OPTIONAL_COMPONENTS fiber)
find_package(TBB CONFIG QUIET)

function(gantry_add_component name)
  add_library(gantry_${name} INTERFACE)
  add_library(gantry::${name} ALIAS gantry_${name})
  target_link_libraries(gantry_${name} INTERFACE gantry ${ARGN})
endfunction()

gantry_add_component(asio Boost::headers)
if(TARGET Boost::fiber)
  gantry_add_component(fiber Boost::fiber)
endif()
if(TARGET TBB::tbb)
  gantry_add_component(tbb TBB::tbb)
endif()
