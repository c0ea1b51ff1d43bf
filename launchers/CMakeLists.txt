target_sources(gantry PRIVATE fan_out.cpp)
