# Under these names, the program stands in for nccl-tests.
set(DTEST_PERF_NAMES all_gather all_reduce alltoall broadcast gather reduce reduce_scatter scatter sendrecv)
list(TRANSFORM DTEST_PERF_NAMES APPEND _perf)
foreach(name IN LISTS DTEST_PERF_NAMES)
  file(CREATE_LINK dtest "${PROJECT_BINARY_DIR}/${name}" SYMBOLIC)
  if(DTEST_INSTALL AND DTEST_BUILD_PROGRAM)
    install(FILES "${PROJECT_BINARY_DIR}/${name}" TYPE BIN)
  endif()
endforeach()
