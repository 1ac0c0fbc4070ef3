#pragma once

#include "nccl/communicator.hpp"

namespace standin {

/// Appends the communicator's options to STANDIN_LOG, if that is set.
void log_creation(const Communicator& comm);

}  // namespace standin
