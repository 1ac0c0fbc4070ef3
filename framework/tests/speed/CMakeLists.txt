# The programs of ci/speed.
add_custom_target(speed DEPENDS dtest)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/speed")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/speed")

function(dtest_speed_program name)
  add_executable(${name} ${name}.cpp)
  target_include_directories(${name} PRIVATE ../../src)
  target_link_libraries(${name} PRIVATE ${ARGN})
  add_dependencies(speed ${name})
endfunction()

dtest_speed_program(bench_overhead dtest::main)
dtest_speed_program(empty MPI::MPI_CXX)
dtest_speed_program(monitor_speed dtest::main)
dtest_speed_program(replay dtest_control)
dtest_speed_program(trivial dtest::main)

if(DTEST_WITH_NCCL)
  add_library(count_waits SHARED count_waits.cpp)
  target_include_directories(count_waits SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  add_dependencies(speed count_waits standin_cudart standin_nccl)
endif()
