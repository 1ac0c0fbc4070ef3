dtest_test_program(doctor_tests unit/main.cpp unit/cut_test.cpp unit/doctor_test.cpp)
set_property(TARGET doctor_tests PROPERTY LINK_LIBRARIES dtest::dtest dtest_commands)
foreach(suite cut doctor)
  add_test(NAME unit.${suite} COMMAND doctor_tests --test-suite=${suite})
  set_tests_properties(unit.${suite} PROPERTIES LABELS "without-cuda;asan" TIMEOUT 600
    FAIL_REGULAR_EXPRESSION "test cases: +0 ")
endforeach()

dtest_system_test(doctor without-cuda)
dtest_system_test(hosts)
