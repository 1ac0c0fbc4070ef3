dtest_test_program(monitors programs/monitors.cpp)
if(DTEST_WITH_NCCL)
  target_sources(monitors PRIVATE programs/monitors_direct.cpp)
  target_link_libraries(monitors PRIVATE dtest::cuda)
endif()
dtest_test_program(monitor_cost programs/monitor_cost.cpp)

add_executable(monitor_unit_tests unit/main.cpp unit/monitor_test.cpp)
set_target_properties(monitor_unit_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
target_include_directories(monitor_unit_tests PRIVATE ../src)
target_link_libraries(monitor_unit_tests PRIVATE dtest::dtest dtest_commands)
add_test(NAME unit.monitor COMMAND monitor_unit_tests --test-suite=monitor)
set_tests_properties(unit.monitor PROPERTIES LABELS "without-cuda;asan;tsan" TIMEOUT 600
  FAIL_REGULAR_EXPRESSION "test cases: +0 ")

dtest_system_test(monitor without-cuda)
