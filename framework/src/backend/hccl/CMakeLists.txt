add_library(dtest_hccl STATIC backend.cpp calls.cpp start.cpp ../../platform/ascend/runtime.cpp)
target_include_directories(dtest_hccl PRIVATE ../../platform/ascend)
target_include_directories(dtest_hccl SYSTEM PRIVATE ${ACL_INCLUDE_DIR} ${HCCL_INCLUDE_DIR})
target_link_libraries(dtest_hccl PRIVATE dtest_backend ${HCCL_LIBRARY} ${ACL_LIBRARY})

# Nothing refers to a platform or a backend, so the linker would leave them out.
target_link_libraries(dtest_main INTERFACE "$<LINK_LIBRARY:WHOLE_ARCHIVE,$<TARGET_NAME:dtest_hccl>>")
