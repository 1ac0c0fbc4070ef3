# A folder under src may include only those that are named before it in this file; ci/lint checks that. Several
# folders share a library, and so a unit of a unity build, as most of a unit's time goes to the same templates.
function(dtest_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "EXCEPT" "FOLDERS;USES")
  list(TRANSFORM arg_FOLDERS REPLACE "(.+)" "src/\\1/*.cpp")
  file(GLOB_RECURSE sources RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS ${arg_FOLDERS})
  if(arg_EXCEPT)
    list(FILTER sources EXCLUDE REGEX "${arg_EXCEPT}")
  endif()
  add_library(dtest_${name} STATIC ${sources})
  target_link_libraries(dtest_${name} PUBLIC ${arg_USES})
  target_include_directories(dtest_${name} PRIVATE src)
  target_compile_definitions(dtest_${name} PRIVATE DTEST_VERSION="${PROJECT_VERSION}")
endfunction()

# A project that uses the installed libraries may have a {fmt} of its own: see dtestConfig.cmake.in.
dtest_library(base FOLDERS util core stats
  USES "$<BUILD_INTERFACE:fmt::fmt;nlohmann_json::nlohmann_json>" "$<INSTALL_INTERFACE:dtest::fmt>" Boost::headers)
target_include_directories(dtest_base PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>")
target_compile_features(dtest_base INTERFACE cxx_std_20)
# The headers need C++20 in .cu files too, and CMake 3.25.1 does not know this flag for nvcc.
target_compile_options(dtest_base INTERFACE "$<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:-std=c++20>")
# Leaves MPI's C++ bindings out of mpi.h, as they are slow to compile.
target_compile_definitions(dtest_base PUBLIC MPICH_SKIP_MPICXX OMPI_SKIP_MPICXX _MPICC_H)

dtest_library(oracle FOLDERS oracle USES dtest_base)
dtest_hot(dtest_oracle)

dtest_library(backend FOLDERS os monitor platform hardware preflight backend
  EXCEPT "/(ascend|cuda|gloo|hccl|hip|ucc|plugin|profiler)/|/nccl/nccl_|/without_"
  USES dtest_oracle MPI::MPI_CXX Boost::stacktrace_backtrace Threads::Threads ${CMAKE_DL_LIBS})
dtest_optimise(-O2 dtest_backend)  # Benchmarks time the calls of a backend.
set_source_files_properties(src/os/stack.cpp PROPERTIES COMPILE_DEFINITIONS BOOST_STACKTRACE_LINK)
if(NOT DTEST_SANITIZE)
  set_source_files_properties(src/backend/host_arithmetic.cpp PROPERTIES COMPILE_OPTIONS -O3)
  # The second lets the compiler work out both sides of a choice between floats, as vectors must. No value changes.
  set_source_files_properties(src/oracle/batch.cpp src/oracle/host.cpp PROPERTIES
    COMPILE_OPTIONS "-O3;-fno-trapping-math")
endif()

# A library of its own, so that a project with another doctest can replace it.
add_library(dtest_doctest STATIC src/doctest/engine.cpp)
target_link_libraries(dtest_doctest PUBLIC dtest_base doctest::doctest MPI::MPI_CXX)

dtest_library(control FOLDERS plan blame consensus watchdog USES dtest_backend dtest_doctest)
dtest_library(report FOLDERS report USES dtest_backend pugixml::pugixml)
dtest_library(job FOLDERS world cli doctest job EXCEPT /engine.cpp
  USES dtest_control dtest_report Boost::program_options)
dtest_library(commands FOLDERS launcher nccl_tests compare commands
  EXCEPT "commands/(main|run).cpp|perf/program.cpp" USES dtest_job)
dtest_optimise(-Og dtest_commands dtest_doctest)
set_source_files_properties(src/commands/bench/loops.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)

add_library(dtest_run STATIC src/commands/run.cpp)
target_include_directories(dtest_run PRIVATE src)
target_link_libraries(dtest_run PUBLIC dtest::dtest dtest_commands)
# With its include guard set, doctest adds no implementation and no main to a file that still asks for them.
target_compile_definitions(dtest_run INTERFACE DOCTEST_LIBRARY_IMPLEMENTATION)
add_library(dtest::run ALIAS dtest_run)

add_library(dtest_main STATIC src/commands/main.cpp)
target_link_libraries(dtest_main PUBLIC dtest_run)
target_link_options(dtest_main INTERFACE LINKER:--undefined=dtest_main_is_linked)
add_library(dtest::main ALIAS dtest_main)

# The adapter is compiled in each program, with the GoogleTest that the program links to.
add_library(dtest_gtest INTERFACE)
target_link_libraries(dtest_gtest INTERFACE dtest_main)
target_sources(dtest_gtest INTERFACE
  "$<BUILD_INTERFACE:$<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:${CMAKE_CURRENT_SOURCE_DIR}/gtest/adapter.cpp>>")
add_library(dtest::gtest ALIAS dtest_gtest)

include(src/report/formats/page/page.cmake)
if(DTEST_WITH_NCCL)
  include(src/platform/cuda/cuda.cmake)
  include(src/backend/nccl/nccl.cmake)
elseif(NOT DTEST_HIP)
  target_sources(dtest_backend PRIVATE src/backend/without_cuda.cpp)
endif()
if(DTEST_HIP)
  include(src/platform/hip/hip.cmake)
else()
  target_sources(dtest_backend PRIVATE src/platform/without_hip.cpp)
endif()
if(DTEST_ASCEND)
  add_subdirectory(src/backend/hccl)
endif()
if(DTEST_WITH_GLOO)
  add_subdirectory(src/backend/gloo)
endif()
if(DTEST_WITH_UCC)
  add_subdirectory(src/backend/ucc)
endif()
