// The collectives. Each takes its other arguments from `group.call`, and accepts an input that lies in
// place in the output.
#pragma once

#include "group.hpp"

namespace relay_mpi {

using Blocks = std::vector<Bytes>;  ///< One block for each rank.

void ring_allgather(Group& group, const Blocks& output);  ///< This rank's block is already there.
void ring_reduce_scatter(Group& group, const Blocks& input, Bytes output);
void pairwise_alltoall(Group& group, const Blocks& input, const Blocks& output);

void tree_broadcast(Group& group, Bytes buffer);
void tree_reduce(Group& group, Bytes input, Bytes output);
void tree_gather(Group& group, Bytes input, const Blocks& output);
void tree_scatter(Group& group, const Blocks& input, Bytes output);

}  // namespace relay_mpi
