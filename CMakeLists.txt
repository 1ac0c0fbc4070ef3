cmake_minimum_required(VERSION 3.25)
project(dtest VERSION 0.1.0 DESCRIPTION "A test framework for distributed GPU code" LANGUAGES CXX)

set(DTEST_CUDA AUTO CACHE STRING "Build the NCCL backend: AUTO (if CUDA and NCCL are found), ON or OFF")
set_property(CACHE DTEST_CUDA PROPERTY STRINGS AUTO ON OFF)
set(DTEST_GLOO AUTO CACHE STRING "Build the Gloo backend: AUTO (if a Gloo that fits is found), ON or OFF")
set_property(CACHE DTEST_GLOO PROPERTY STRINGS AUTO ON OFF)
option(DTEST_BUILD_TESTS "Build dtest's own tests" OFF)
option(DTEST_WERROR "Treat compiler warnings as errors" OFF)
set(DTEST_SANITIZE "" CACHE STRING "The value of -fsanitize=, if any")

include(cmake/Dependencies.cmake)
include(cmake/Cuda.cmake)
include(cmake/Gloo.cmake)
include(cmake/Compiler.cmake)

add_subdirectory(framework)
add_subdirectory(fixtures)
add_subdirectory(suites)

if(DTEST_BUILD_TESTS)
  enable_testing()
  add_subdirectory(framework/tests)
endif()
