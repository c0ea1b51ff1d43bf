# scripts/check-install builds these sources as users' projects. They are here only so that
# clang-tidy knows how they are compiled, and has the headers of their kernels.
add_library(gantry_users_kernels OBJECT)
set_target_properties(gantry_users_kernels PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
gantry_add_kernels(gantry_users_kernels ../consumer/saxpy.cu kernels/same.cu kernels/switch.cu)
gantry_add_kernels(gantry_users_kernels "../consumer/nested kernels/2-way tree.cu" FATBIN 80)
gantry_add_kernels(gantry_users_kernels kernels/same.cu NAME other NAMESPACE my::code)

add_library(gantry_users OBJECT ../consumer/main.cpp kernels/main.cpp kernels/library/library.cpp waits/main.cpp)
set_target_properties(gantry_users PROPERTIES UNITY_BUILD OFF)
target_link_libraries(gantry_users PRIVATE gantry::asio)
target_include_directories(gantry_users SYSTEM PRIVATE
  ${CMAKE_CURRENT_BINARY_DIR}/gantry-kernels/gantry_users_kernels/include)
