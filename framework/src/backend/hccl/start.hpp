// A communicator's options, and its start.
#pragma once

#include "calls.hpp"

namespace dtest::ascend {

/// Under the names that PyTorch's users know.
std::vector<CommOptionKey> hccl_option_keys();

/// Collective over `members`.
HcclComm start_hccl(MPI_Comm members, const CommOptions& options);

}  // namespace dtest::ascend
