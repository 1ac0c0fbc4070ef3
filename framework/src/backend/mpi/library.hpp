#pragma once

#include "backend/backend.hpp"

namespace dtest {

/// Throws LibraryError.
void check_mpi(int result, const char* call);

/// The MPI that is loaded. Works before MPI_Init.
Library mpi_library();

}  // namespace dtest
