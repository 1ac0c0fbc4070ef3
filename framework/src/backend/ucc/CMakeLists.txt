add_library(dtest_ucc STATIC algorithms.cpp arguments.cpp backend.cpp team.cpp)
target_link_libraries(dtest_ucc PRIVATE dtest_backend UCC::ucc)

# Nothing refers to a backend, so the linker would leave it out.
target_link_libraries(dtest_main INTERFACE "$<LINK_LIBRARY:WHOLE_ARCHIVE,$<TARGET_NAME:dtest_ucc>>")
