target_sources(dtest_oracle PRIVATE src/oracle/batch.cpp)
target_sources(dtest_control PRIVATE src/control/abridge.cpp)

if(NOT DTEST_SANITIZE)
  # The second lets the compiler work out both sides of a choice between floats, which vectors need. No value changes.
  set_source_files_properties(src/oracle/batch.cpp src/oracle/host.cpp PROPERTIES COMPILE_OPTIONS "-O3;-fno-trapping-math")
endif()
