#pragma once

#include "backend/nccl/nccl_library.hpp"

namespace dtest {

/// A fresh ID from the group's first rank, as an ID serves one communicator only. Collective.
ncclUniqueId share_unique_id(MPI_Comm group);

/// Collective over `group`.
std::unique_ptr<Communicator> connect_nccl(MPI_Comm group, const CommSetup& setup, NcclLibrary& library);

}  // namespace dtest
