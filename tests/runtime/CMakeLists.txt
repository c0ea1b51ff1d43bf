set(libraries gantry_test_rig gantry_test_isolation)

gantry_add_test(gantry-runtime-tests
  SOURCES driver/loader_test.cpp resources/program_test.cpp operations/operation_test.cpp
  LIBRARIES ${libraries})
gantry_compile_kernels(gantry-runtime-tests ../support/runtime_kernels.cu FORMAT cubin)
gantry_compile_kernels(gantry-runtime-tests ../support/runtime_kernels.cu
  FORMAT fatbin FLAGS --no-compress)

gantry_add_test(gantry-graph-tests
  SOURCES graph/finder_test.cpp graph/graph_test.cpp graph/agreement_test.cpp
  LIBRARIES ${libraries})

gantry_add_test(gantry-scheduler-tests
  SOURCES scheduler/decision_test.cpp scheduler/future_test.cpp scheduler/order_test.cpp
          scheduler/pressure_test.cpp scheduler/ending_test.cpp scheduler/model_test.cpp
          scheduler/foreign_test.cpp
  LIBRARIES ${libraries} Boost::headers)
