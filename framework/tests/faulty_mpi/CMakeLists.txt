# A PMPI layer that makes a sound MPI give subtly wrong results, to show that the suites notice.
# README.md gives its settings.

add_library(faulty_mpi_faults OBJECT
  call.cpp damage.cpp fault.cpp
  corner_faults.cpp job_faults.cpp memory_faults.cpp reported_faults.cpp value_faults.cpp)
target_compile_features(faulty_mpi_faults PUBLIC cxx_std_20)
target_compile_definitions(faulty_mpi_faults PUBLIC OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
target_link_libraries(faulty_mpi_faults PUBLIC MPI::MPI_CXX fmt::fmt)

add_library(faulty_mpi SHARED
  aim.cpp aimed_faults.cpp describe.cpp hosts.cpp intercept.cpp protocol_faults.cpp slowness.cpp strike.cpp)
target_link_libraries(faulty_mpi PRIVATE faulty_mpi_faults)

add_executable(faulty_mpi_kinds kinds.cpp)
target_link_libraries(faulty_mpi_kinds PRIVATE faulty_mpi_faults)

set_target_properties(faulty_mpi_faults PROPERTIES POSITION_INDEPENDENT_CODE ON)
set_target_properties(faulty_mpi faulty_mpi_kinds PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests"
  RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
