dtest_test_program(oracle_speed speed/oracle_speed.cpp)
set_property(TARGET oracle_speed PROPERTY LINK_LIBRARIES dtest_oracle)

dtest_test_program(scale speed/scale.cpp speed/crowd.cpp)
set_property(TARGET scale PROPERTY LINK_LIBRARIES dtest_control dtest_report)
if(NOT DTEST_SANITIZE)
  add_test(NAME unit.scale COMMAND scale --check)
  set_tests_properties(unit.scale PROPERTIES TIMEOUT 600)
endif()
