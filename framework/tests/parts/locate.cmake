dtest_test_program(locate_tests unit/main.cpp unit/locate_test.cpp)
set_property(TARGET locate_tests PROPERTY LINK_LIBRARIES dtest_locate)
add_test(NAME unit.locate COMMAND locate_tests --test-suite=locate)
set_tests_properties(unit.locate PROPERTIES LABELS "without-cuda;asan" TIMEOUT 600
  FAIL_REGULAR_EXPRESSION "test cases: +0 ")

dtest_system_test(locate)
