add_library(dtest_gloo STATIC abortable.cpp arithmetic.cpp backend.cpp classes.cpp defects.cpp mesh.cpp movements.cpp
  reductions.cpp)
target_link_libraries(dtest_gloo PRIVATE dtest_backend Gloo::gloo Threads::Threads)
# Gloo's reduction functions are templates, so they are compiled here. Integers must wrap in them.
set_source_files_properties(arithmetic.cpp PROPERTIES COMPILE_OPTIONS -fwrapv)
if(NOT DTEST_SANITIZE)
  set_property(SOURCE arithmetic.cpp APPEND PROPERTY COMPILE_OPTIONS -O3)
endif()

# Nothing refers to a backend, so the linker would leave it out.
target_link_libraries(dtest_main INTERFACE "$<LINK_LIBRARY:WHOLE_ARCHIVE,$<TARGET_NAME:dtest_gloo>>")
