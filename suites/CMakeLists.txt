add_executable(dtest allreduce.cpp)
target_link_libraries(dtest PRIVATE dtest::main)
set_target_properties(dtest PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
