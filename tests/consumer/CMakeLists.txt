# A project of a user's. scripts/check-install builds it against an installed Gantry.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

find_package(gantry REQUIRED)
add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE gantry::asio)
