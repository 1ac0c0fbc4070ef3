# A PMPI layer that makes a sound MPI give subtly wrong results, to show that the suites notice.
#
#   mpirun -np 4 -x LD_PRELOAD=libfaulty_mpi.so -x FAULTY_MPI=KIND ./dtest --backend mpi
#
# FAULTY_MPI         one of the kinds that faulty_mpi_kinds prints, or none
# FAULTY_MPI_HOSTS   a made-up host name for each world rank, such as a,a,b,b

add_library(faulty_mpi_faults OBJECT
  call.cpp damage.cpp fault.cpp
  corner_faults.cpp memory_faults.cpp reported_faults.cpp value_faults.cpp)
target_compile_features(faulty_mpi_faults PUBLIC cxx_std_20)
target_compile_definitions(faulty_mpi_faults PUBLIC OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
target_link_libraries(faulty_mpi_faults PUBLIC MPI::MPI_CXX fmt::fmt)

add_library(faulty_mpi SHARED hosts.cpp intercept.cpp)
target_link_libraries(faulty_mpi PRIVATE faulty_mpi_faults)

add_executable(faulty_mpi_kinds kinds.cpp)
target_link_libraries(faulty_mpi_kinds PRIVATE faulty_mpi_faults)

set_target_properties(faulty_mpi_faults PROPERTIES POSITION_INDEPENDENT_CODE ON)
set_target_properties(faulty_mpi faulty_mpi_kinds PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests"
  RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
