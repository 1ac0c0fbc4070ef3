target_sources(dtest_stats PRIVATE src/stats/holm.cpp src/stats/mann_whitney.cpp)

dtest_layer(compare
  SOURCES compare.cpp describe.cpp log_cases.cpp log_tables.cpp log_text.cpp read_side.cpp record.cpp side.cpp
  USES dtest_runner)
target_link_libraries(dtest_commands PUBLIC dtest_compare)
