#pragma once

#include "nccl/operation.hpp"

namespace standin {

/// One run of a send or a receive, which has its channel to itself until it ends. A send ends only once its
/// receive has taken all of it. The communicator must outlive the step.
Step transfer_step(const Communicator& comm, const Operation& operation);

}  // namespace standin
