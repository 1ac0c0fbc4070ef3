# One test in each kind of library that a linker would leave out. Each test has its library's name.
if(NOT OWN_LIBRARIES)
  find_package(doctest REQUIRED)
endif()
add_link_options(LINKER:--as-needed)

function(test_library name kind)
  file(CONFIGURE OUTPUT ${name}.cpp CONTENT "#include <doctest/doctest.h>\nTEST_CASE(\"${name}\") {}\n")
  add_library(${name} ${kind} "${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp")
  target_link_libraries(${name} PRIVATE ${ARGN})
  set_property(TARGET ${name} PROPERTY POSITION_INDEPENDENT_CODE ON)
endfunction()

test_library(behind_static STATIC dtest::dtest)
test_library(static STATIC behind_static)
test_library(behind_shared SHARED dtest::dtest)
test_library(shared SHARED behind_shared)
test_library(only_includes STATIC)
get_target_property(headers doctest::doctest INTERFACE_INCLUDE_DIRECTORIES)
target_include_directories(only_includes PRIVATE ${headers})
test_library(whole STATIC dtest::dtest)
test_library(turned_off STATIC dtest::dtest)

file(CONFIGURE OUTPUT empty.cpp CONTENT "")
add_executable(in_libraries "${CMAKE_CURRENT_BINARY_DIR}/empty.cpp")
target_link_libraries(in_libraries PRIVATE
  static shared only_includes "$<LINK_LIBRARY:WHOLE_ARCHIVE,whole>" "$<$<BOOL:OFF>:turned_off>" dtest::main)

# These entries must fail, so the test runs them apart from the others.
include("${doctest_DIR}/doctest.cmake")
doctest_discover_tests(in_libraries)
set_property(DIRECTORY PROPERTY TEST_INCLUDE_FILES "")
