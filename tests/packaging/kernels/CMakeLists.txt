# The corners of gantry_add_kernels. MISTAKE is a call that must be refused.
cmake_minimum_required(VERSION 3.25)
project(kernels LANGUAGES CXX)
find_package(gantry REQUIRED)

add_executable(corners main.cpp)
gantry_add_kernels(corners same.cu switch.cu ARCH 80 OPTIONS -DFROM_OPTIONS=1111)

# Another target's file of the same name, added from outside that target's folder.
add_subdirectory(library)
gantry_add_kernels(library same.cu)
target_link_libraries(corners PRIVATE library)
gantry_add_kernels(corners same.cu NAME other NAMESPACE my::code OPTIONS -DFROM_OPTIONS=3333)

cmake_language(EVAL CODE "${MISTAKE}")
