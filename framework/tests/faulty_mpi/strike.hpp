#pragma once

#include <mpi.h>

#include <functional>

#include "call.hpp"

namespace faulty_mpi {

/// Reads the settings. Call it once, when MPI has started.
void choose_fault();

/// Runs `real` within the chosen fault, and passes it `send` or a spoiled copy. A blocking call has no
/// request.
int run(Call described, const void* send, MPI_Request* request, const std::function<int(const void*)>& real);

/// Runs `complete`, an MPI call that nulls the requests that it completes, and finishes their faults.
int watch(MPI_Request* requests, int count, const std::function<int()>& complete);

}  // namespace faulty_mpi
