# The build step of gantry_add_kernels: compiles one .cu file, and writes the result as C++.
cmake_minimum_required(VERSION 3.25)
include("${SETTINGS}")

list(REMOVE_ITEM flags "")
list(REMOVE_DUPLICATES includes)
cmake_path(GET stem PARENT_PATH host_path)
foreach(folder IN LISTS includes)
  # nvcc garbles a folder with one of these in its name, so those go straight to the host compiler.
  if(folder MATCHES "[,']")
    string(APPEND host_path ":${folder}")
  else()
    list(APPEND flags "-I${folder}")
  endif()
endforeach()
if(NOT "$ENV{CPATH}" STREQUAL "")
  string(APPEND host_path ":$ENV{CPATH}")
endif()
set(ENV{CPATH} "${host_path}")

# On nvcc's command line, a comma would split a value, and its shell would expand a dollar sign.
set(macros "")
foreach(definition IN LISTS definitions)
  if(definition MATCHES "^([^=]+)=(.*)$")
    string(APPEND macros "#define ${CMAKE_MATCH_1} ${CMAKE_MATCH_2}\n")
  elseif(NOT definition STREQUAL "")
    string(APPEND macros "#define ${definition} 1\n")
  endif()
endforeach()
file(WRITE "${stem}.macros.new" "${macros}")
file(COPY_FILE "${stem}.macros.new" "${stem}.macros.h" ONLY_IF_DIFFERENT)
cmake_path(GET stem FILENAME name)
list(APPEND flags -include ${name}.macros.h)

# Code that launches from the device must be relocatable.
execute_process(COMMAND "${nvcc}" ${flags} -rdc=true -M "${source}" OUTPUT_VARIABLE headers ERROR_QUIET)
if(headers MATCHES "/gantry/nest\\.cuh")
  list(APPEND flags -rdc=true)
endif()

set(code "${stem}.${format}")
string(REPLACE " " "\\ " rule "${stem}.cu.cpp")
execute_process(RESULT_VARIABLE status
  COMMAND "${nvcc}" -${format} ${flags} -MD -MF "${stem}.d" -MT "${rule}" "${source}" -o "${code}")
if(NOT status EQUAL 0)
  list(JOIN flags " " flags)
  message(FATAL_ERROR "nvcc could not compile '${source}'. Its flags were:\n ${flags}")
endif()

# Compilers read a string far faster than a list of numbers.
file(READ "${code}" bytes HEX)
string(REPEAT "." 64 line)
string(REGEX REPLACE "${line}" "\\0\"\n\"" bytes "${bytes}")
string(REGEX REPLACE "[0-9a-f][0-9a-f]" "\\\\x\\0" bytes "${bytes}")
set(start "bytes")
if(format STREQUAL "fatbin")
  set(start "reinterpret_cast<const std::byte*>(bytes)")
endif()
cmake_path(GET header FILENAME header)
file(WRITE "${stem}.cu.cpp" "// Written by gantry_add_kernels.
// NOLINTBEGIN
#include \"${header}\"

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored \"-Woverlength-strings\"
${type} ${function}() noexcept {
alignas(16) static const char bytes[] =
\"${bytes}\";
return {${start}, sizeof bytes - 1};
}
#pragma GCC diagnostic pop
// NOLINTEND
")
