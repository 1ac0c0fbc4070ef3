#pragma once

#include "nccl/operation.hpp"

namespace standin {

/// Whether NCCL would work directly on the registered buffers of a collective whose path is chosen.
bool uses_registered_buffers(const Communicator& comm, const Operation& operation);

}  // namespace standin
