# A user's project, which system/test_packaging.py copies out of the checkout, gives a test and builds.
cmake_minimum_required(VERSION 3.25)
project(consumer CXX)

# As FetchContent would give them: targets of the usual names, for other versions than dtest's.
if(OWN_LIBRARIES)
  foreach(name fmt doctest)
    add_library(own_${name} INTERFACE)
    target_include_directories(own_${name} SYSTEM INTERFACE "${OWN_LIBRARIES}/include" "${OWN_LIBRARIES}/include/doctest")
    add_library(${name}::${name} ALIAS own_${name})
  endforeach()
  target_compile_definitions(own_fmt INTERFACE FMT_HEADER_ONLY)
  set(doctest_DIR "${OWN_LIBRARIES}/lib/cmake/doctest")
endif()

if(REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(dtest GIT_REPOSITORY "${REPOSITORY}" GIT_TAG main)
  FetchContent_MakeAvailable(dtest)
else()
  find_package(dtest 0.1 REQUIRED)
endif()

enable_testing()
add_executable(my_tests my_tests.cpp)
target_link_libraries(my_tests PRIVATE dtest::main)
dtest_add_test(my_tests RANKS 1 3 ARGS --backend mpi --case "*adds every rank*" TIMEOUT 300)

if(OWN_LIBRARIES)
  file(CONFIGURE OUTPUT own_libraries.cpp @ONLY CONTENT [[
    #include <fmt/format.h>
    #include <dtest/dtest.hpp>
    static_assert(FMT_VERSION >= 110000 && DOCTEST_VERSION >= 20500);
    TEST_CASE("formats") { CHECK(fmt::format("{:>3}", 7) == "  7"); }
    DTEST_CASE("fails in two subcases") {
      INFO("on rank ", world.rank());
      SUBCASE("first") { CHECK(world.size() == 0); }
      SUBCASE("second") { REQUIRE(1 == 2); }
    }
    TEST_CASE("generates") { CHECK(GENERATE(1, 2) == 1); }
  ]])
  add_executable(own_libraries "${PROJECT_BINARY_DIR}/own_libraries.cpp")
  target_link_libraries(own_libraries PRIVATE dtest::main fmt::fmt)
  add_executable(lost_checks lost_checks.cpp lost_subcases.cpp)
  target_link_libraries(lost_checks PRIVATE dtest::main)
endif()

if(LIBRARIES)
  add_subdirectory(libraries)
endif()

if(TARGET dtest::cuda)
  file(CONFIGURE OUTPUT versions.cpp CONTENT [[
    #include <dtest/cuda.hpp>
    int main() { int version = 0; return cudaGetErrorName(cudaSuccess) == nullptr || ncclGetVersion(&version); }
  ]])
  add_executable(versions "${PROJECT_BINARY_DIR}/versions.cpp")
  target_link_libraries(versions PRIVATE dtest::cuda)
  add_test(NAME versions COMMAND versions)
endif()
