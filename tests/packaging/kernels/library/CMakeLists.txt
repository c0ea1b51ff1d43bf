add_library(library STATIC library.cpp)
target_include_directories(library PRIVATE include)
target_compile_definitions(library PRIVATE "FROM_TARGET=sum(2000, 222)" [[UNUSED="$HOME's"]])
