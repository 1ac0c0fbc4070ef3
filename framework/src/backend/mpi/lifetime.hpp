// The start and end of MPI, and the late end of communicators that were not closed.
#pragma once

#include <mpi.h>

namespace dtest {

inline constexpr const char* started_before_main =
    "MPI_Init was called before main or run_main, by this program or a library that it loads. "
    "Remove that call: dtest starts and ends MPI.";

bool mpi_is_started();
void start_mpi(bool thread_multiple = false);
void finish_mpi();

/// For a communicator that ends without its peers. Their messages may be under way, and would reach the next
/// one that gets its number, so it cannot be freed yet.
void retire_comm(MPI_Comm comm);

/// At the end of a case. The retired ones are freed if `quiet` says that every message has arrived, and
/// else never.
void settle_retired_comms(bool quiet);

}  // namespace dtest
