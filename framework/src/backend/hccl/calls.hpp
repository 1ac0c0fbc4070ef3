// dtest's operations as calls of HCCL.
#pragma once

#include <hccl/hccl.h>

#include <dtest/backend.hpp>

namespace dtest::ascend {

/// Throws LibraryError.
void check_hccl(HcclResult result, const char* call);

/// By what all of the Atlas A2, the A3 and the Ascend 950 can do.
std::optional<std::string> why_not_in_hccl(const Call& call);

void issue(const Operation& operation, HcclComm comm, int rank);

/// A send or a receive, for a batch.
HcclSendRecvItem as_item(const Operation& operation);

}  // namespace dtest::ascend
