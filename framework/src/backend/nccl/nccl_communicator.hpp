#pragma once

#include <nccl.h>

#include "backend/backend.hpp"
#include "platform/cuda/cuda_runtime.hpp"

namespace dtest {

/// Throws LibraryError. ncclInProgress is no error.
void check_nccl(ncclResult_t result, const char* call);

/// A fresh ID from the group's first rank, as an ID serves one communicator only. Collective.
ncclUniqueId share_unique_id(MPI_Comm group);

/// Collective over `group`.
std::unique_ptr<Communicator> connect_nccl(MPI_Comm group, bool blocking, CudaRuntime& runtime);

}  // namespace dtest
