# A user with CMake's CUDA language, a library folder of its own, and Gantry found in a subfolder.
cmake_minimum_required(VERSION 3.25)
project(apart LANGUAGES CXX CUDA)

add_subdirectory(app)
gantry_install_runtime(DESTINATION ${LIBRARY_DIR})
