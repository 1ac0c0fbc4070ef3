#pragma once

#include "backend/registry.hpp"

namespace dtest {

/// Throws LibraryError.
void check_mpi(int result, const char* call);

/// The MPI that is loaded. Works before MPI_Init.
Library mpi_library();

/// This host, as MPI names it. Printable.
std::string mpi_host_name();

}  // namespace dtest
