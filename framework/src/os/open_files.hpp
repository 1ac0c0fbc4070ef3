#pragma once

#include <cstddef>

namespace dtest {

/// For every rank: MPI and NCCL hold descriptors for each peer, and for each buffer that peers share. It
/// raises the soft limit on open files as far as the hard one allows, up to 65,536.
void raise_open_file_limit();

/// Rank 0 holds a socket for every rank. If they took its last descriptor, it could write no report. So this
/// raises its limit on open files, with room for `strangers` that connect too. Throws UsageError if the hard
/// limit is too low for the ranks.
void allow_sockets(std::size_t ranks, std::size_t strangers);

}  // namespace dtest
