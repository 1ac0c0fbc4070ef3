#pragma once

#include <mpi.h>

#include <string_view>

#include "call.hpp"

namespace faulty_mpi {

/// Whether `name` is a fault that breaks one of MPI's promises and spoils no value. If so, it is chosen.
bool choose_protocol_fault(std::string_view name);

/// Whether this send is held back, for the next one to overtake. If so, `request` is complete.
bool hold_message(const Call& send, int tag, MPI_Request* request);

/// Sends the message that is held back, if any. Call it before anything that could wait for a peer.
void release_held_message();

}  // namespace faulty_mpi
