dtest_test_program(compare_tests unit/main.cpp unit/compare_test.cpp)
set_property(TARGET compare_tests PROPERTY LINK_LIBRARIES dtest::dtest dtest_compare)
target_compile_definitions(compare_tests PRIVATE DTEST_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
add_test(NAME unit.compare COMMAND compare_tests --test-suite=compare)
set_tests_properties(unit.compare PROPERTIES LABELS "without-cuda;asan" TIMEOUT 600
  FAIL_REGULAR_EXPRESSION "test cases: +0 ")

dtest_system_test(compare asan)
