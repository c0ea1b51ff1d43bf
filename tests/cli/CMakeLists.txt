gantry_add_test(gantry-cli-tests SOURCES info_test.cpp inspect_test.cpp
  LIBRARIES nlohmann_json::nlohmann_json)
add_dependencies(gantry-cli-tests gantry_cli)
