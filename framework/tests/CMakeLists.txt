# Labels choose the tests of the presets test-host ("without-cuda"), asan and tsan. The preset test runs all.
find_package(rapidcheck REQUIRED)

add_subdirectory(faulty_mpi)
if(DTEST_WITH_NCCL)
  add_subdirectory(standin)
  dtest_hot(standin_cudart standin_nccl)
  add_subdirectory(gpu)
endif()

function(dtest_test_program name)
  add_executable(${name} ${ARGN})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
  target_include_directories(${name} PRIVATE ../src)
  target_link_libraries(${name} PRIVATE dtest::main)
endfunction()

dtest_test_program(samples programs/samples.cpp)
dtest_test_program(fixtures programs/fixtures.cpp)
dtest_test_program(sections programs/sections.cpp)
dtest_test_program(moving_in programs/moving_in.cpp)
dtest_test_program(faults programs/faults.cpp programs/fault_tests.cpp)
if(DTEST_WITH_NCCL)
  dtest_test_program(native programs/native.cpp)
  target_link_libraries(native PRIVATE dtest::cuda)
  dtest_test_program(nccl_id programs/nccl_id.cpp)
endif()

dtest_test_program(unit_tests
  unit/main.cpp unit/bench_test.cpp unit/blame_test.cpp unit/channel_test.cpp unit/diagnosis_test.cpp unit/input_test.cpp
  unit/journal_test.cpp unit/oracle_job_test.cpp unit/oracle_property_test.cpp unit/placement_test.cpp
  unit/plan_test.cpp unit/settings_test.cpp)
# It has a main of its own, so it takes all of dtest::main but that.
set_property(TARGET unit_tests PROPERTY LINK_LIBRARIES dtest::dtest dtest_commands rapidcheck)
target_compile_definitions(unit_tests PRIVATE DTEST_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")

foreach(suite bench blame channel diagnosis input journal oracle placement plan settings)
  add_test(NAME unit.${suite} COMMAND unit_tests --test-suite=${suite})
  set_tests_properties(unit.${suite} PROPERTIES LABELS "without-cuda;asan" TIMEOUT 600
    FAIL_REGULAR_EXPRESSION "test cases: +0 ")
endforeach()
set_property(TEST unit.channel APPEND PROPERTY LABELS tsan)

# The distribution's Python first, as that is the one that its pytest package serves.
function(has_pytest result python)
  execute_process(COMMAND "${python}" -m pytest --version RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
  if(failed)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()
find_program(DTEST_PYTHON python3 HINTS /usr/bin VALIDATOR has_pytest REQUIRED)

# dtest_system_test(NAME [LABEL]...) runs system/test_NAME.py.
function(dtest_system_test name)
  add_test(NAME system.${name}
    COMMAND "${DTEST_PYTHON}" -B -m pytest -q -p no:cacheprovider --durations=3 test_${name}.py
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}/system")
  set_tests_properties(system.${name} PROPERTIES LABELS "${ARGN}" TIMEOUT 1800
    ENVIRONMENT "TEST_BUILD=${PROJECT_BINARY_DIR};TEST_SANITIZE=${DTEST_SANITIZE};TEST_MPIRUN=${MPIEXEC_EXECUTABLE}")
endfunction()

if(NOT DTEST_SANITIZE)
  add_subdirectory("${PROJECT_SOURCE_DIR}/fixtures/examples" "${PROJECT_BINARY_DIR}/fixtures/examples")
  add_subdirectory(speed)
  dtest_system_test(examples)
endif()

dtest_system_test(setup_scripts)
dtest_system_test(includes)
dtest_system_test(packaging)
dtest_system_test(suites)
dtest_system_test(runner without-cuda)
dtest_system_test(collectives asan)
dtest_system_test(fixtures asan)
dtest_system_test(bad_input)
dtest_system_test(faulty_mpi)
dtest_system_test(diagnosis)
dtest_system_test(field_reports)
dtest_system_test(faults)
dtest_system_test(moving_in)
dtest_system_test(launch)
dtest_system_test(env_matrix)
dtest_system_test(ci)
dtest_system_test(chaos)
dtest_system_test(watchdog asan tsan)
if(DTEST_WITH_GLOO)
  dtest_system_test(gloo without-cuda)
endif()
if(DTEST_WITH_NCCL)
  dtest_system_test(real_nccl)
  dtest_system_test(standin_suites asan)
  dtest_system_test(standin)
endif()

file(GLOB parts CONFIGURE_DEPENDS parts/*.cmake)
foreach(part IN LISTS parts)
  include(${part})
endforeach()
