#pragma once

#include "nccl/operation.hpp"

namespace standin {

// These append a line to STANDIN_LOG, if that is set.

void log_creation(const Communicator& comm);
void log_registered_call(const Communicator& comm, const Operation& operation);

}  // namespace standin
