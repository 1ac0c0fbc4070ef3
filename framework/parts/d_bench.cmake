dtest_layer(bench
  SOURCES baseline.cpp cases.cpp loops.cpp measure_collective.cpp measure_copy.cpp nccl_tests.cpp perf_table.cpp programme.cpp
          rounds.cpp sampler.cpp settings.cpp syntax.cpp table.cpp workload_file.cpp
  USES dtest_compare)
target_link_libraries(dtest_commands PUBLIC dtest_bench)
