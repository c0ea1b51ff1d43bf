add_library(gpt2_tiny_model OBJECT tiny_model.cpp)

add_executable(gpt2-tiny-model make_tiny_model.cpp)
target_link_libraries(gpt2-tiny-model PRIVATE gpt2_tiny_model gpt2_model)

gantry_add_test(gantry-gpt2-tests SOURCES gpt2_test.cpp gpt2_server_test.cpp
  LIBRARIES gantry_test_rig gantry_test_isolation gpt2_http gpt2_tiny_model nlohmann_json::nlohmann_json)
target_compile_definitions(gantry-gpt2-tests PRIVATE GANTRY_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
add_dependencies(gantry-gpt2-tests gpt2 gpt2-server)
