# Compiles every C++ block of the README and the manual, each in a namespace of its own.
file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages})

set(source "#include \"tests/docs/prelude.hpp\"\n")
set(count 0)
foreach(page ${pages})
  file(READ ${page} text)
  if(text MATCHES "```cuda\n([^`]*)```")
    string(APPEND device_source "${CMAKE_MATCH_1}")
  endif()
  while(text MATCHES "```cpp\n([^`]*)```(.*)")
    set(text "${CMAKE_MATCH_2}")
    math(EXPR count "${count} + 1")
    string(APPEND source "namespace block_${count} {  // ${page}\n${CMAKE_MATCH_1}}\n")
  endwhile()
endforeach()
set(blocks ${CMAKE_CURRENT_BINARY_DIR}/blocks.cpp)
file(WRITE ${blocks}.new "${source}")
file(COPY_FILE ${blocks}.new ${blocks} ONLY_IF_DIFFERENT)

add_library(gantry_doc_blocks OBJECT ${blocks})
target_compile_options(gantry_doc_blocks PRIVATE -Wno-return-type)  # A main in a namespace.
target_link_libraries(gantry_doc_blocks PRIVATE gantry::asio gantry::fiber gantry::tbb gantry_cuda_headers)

set(device_blocks ${CMAKE_CURRENT_BINARY_DIR}/doc_blocks.cu)
file(CONFIGURE OUTPUT ${device_blocks} CONTENT "${device_source}" @ONLY)
gantry_compile_kernels(gantry_doc_blocks ${device_blocks} FLAGS -rdc=true)
