#pragma once

#include "nccl/operation.hpp"

namespace standin {

/// One run of a collective. The communicator must outlive it.
Step collective_step(const Communicator& comm, const Operation& operation);

}  // namespace standin
