# A user's project, which system/test_packaging.py copies out of the checkout, gives a test and builds.
cmake_minimum_required(VERSION 3.25)
project(consumer CXX)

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
