# The programs that ci/gpu runs beside dtest, and its rehearsals: see docs/internals/development.md.

add_library(gpu_support STATIC device.cpp image.cpp)
target_include_directories(gpu_support PUBLIC ../../src)
target_link_libraries(gpu_support PUBLIC dtest_backend)

add_executable(gpu_devices list_devices.cpp)
add_executable(gpu_oracle compare_oracles.cpp comparison.cpp)
add_executable(gpu_bandwidth bandwidth.cpp)
foreach(program gpu_devices gpu_oracle gpu_bandwidth)
  target_link_libraries(${program} PRIVATE gpu_support)
  set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endforeach()

if(NOT DTEST_SANITIZE)
  add_executable(gpu_user_kernels user_kernels.cu device_faults.cu
    "${PROJECT_SOURCE_DIR}/fixtures/examples/one_shot_all_reduce.cu")
  target_link_libraries(gpu_user_kernels PRIVATE dtest::main dtest::cuda)
  set_target_properties(gpu_user_kernels PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endif()

if(DTEST_SANITIZE)
  set(depth --quick)
endif()
add_test(NAME gpu.oracle_on_standin COMMAND gpu_oracle ${depth})
add_test(NAME gpu.bandwidth_on_host COMMAND gpu_bandwidth --host --quick)
set_tests_properties(gpu.oracle_on_standin gpu.bandwidth_on_host PROPERTIES
  LABELS "gpu-runner;asan"
  TIMEOUT 180
  ENVIRONMENT_MODIFICATION LD_LIBRARY_PATH=path_list_prepend:${PROJECT_BINARY_DIR}/standin)

foreach(rehearsal bundle passes keeps_going needs_gpu clean_root refuses_early budget)
  add_test(NAME gpu.${rehearsal}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/rehearse ${rehearsal} ${PROJECT_BINARY_DIR}
            ${CMAKE_CURRENT_BINARY_DIR}/rehearsals)
  set_tests_properties(gpu.${rehearsal} PROPERTIES LABELS gpu-runner TIMEOUT 300 SKIP_RETURN_CODE 77)
endforeach()
set_property(TEST gpu.bundle gpu.passes gpu.keeps_going gpu.needs_gpu gpu.clean_root APPEND PROPERTY LABELS release)
set_tests_properties(gpu.bundle PROPERTIES FIXTURES_SETUP gpu_archive)
set_tests_properties(gpu.passes gpu.keeps_going gpu.needs_gpu gpu.clean_root PROPERTIES
  FIXTURES_REQUIRED gpu_archive PROCESSORS 2)
