dtest_test_program(damage_tests unit/main.cpp unit/damage_test.cpp)
set_property(TARGET damage_tests PROPERTY LINK_LIBRARIES dtest::dtest dtest_commands)
add_test(NAME unit.damage COMMAND damage_tests --test-suite=damage)
set_tests_properties(unit.damage PROPERTIES LABELS "without-cuda;asan" TIMEOUT 600
  FAIL_REGULAR_EXPRESSION "test cases: +0 ")

dtest_system_test(report)
