#pragma once

#include "nccl/operation.hpp"

namespace standin {

// These append a line to STANDIN_LOG, if that is set.

void log_creation(const Communicator& comm);
void log_registered_call(const Communicator& comm, const Operation& operation);

/// NCCL has written the line that names the path of a call.
void log_tuning_line();

}  // namespace standin
