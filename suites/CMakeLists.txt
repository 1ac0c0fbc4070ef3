add_executable(dtest
  allgather.cpp allreduce.cpp alltoall.cpp barrier.cpp broadcast.cpp comm.cpp gather.cpp group.cpp large.cpp
  monitor.cpp numerics.cpp platform.cpp reduce.cpp reducescatter.cpp scatter.cpp sendrecv.cpp streams.cpp
  stress.cpp)
target_link_libraries(dtest PRIVATE dtest::main)
set_target_properties(dtest PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
