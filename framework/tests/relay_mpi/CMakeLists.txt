# A PMPI layer whose collectives pass data through third ranks, with faults planted in the algorithms.
# README.md gives its settings.

add_library(relay_mpi SHARED
  arithmetic.cpp collectives.cpp fault.cpp group.cpp hosts.cpp intercept.cpp
  pairwise.cpp ring.cpp sends.cpp staging.cpp tree.cpp wire.cpp)
target_compile_features(relay_mpi PRIVATE cxx_std_20)
target_compile_definitions(relay_mpi PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
target_link_libraries(relay_mpi PRIVATE MPI::MPI_CXX)
set_target_properties(relay_mpi PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
