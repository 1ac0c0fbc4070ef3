// The steps that the algorithms are made of. Each works on one chunk.
#pragma once

#include <algorithm>

#include "group.hpp"

namespace relay_mpi {

/// Sends `out` and receives `in` at once. An empty side is skipped.
void exchange(Group& group, Rank to, Bytes out, Rank from, Bytes in);
inline void send(Group& group, Rank to, Bytes out) { exchange(group, to, out, to, {}); }
inline void receive(Group& group, Rank from, Bytes in) { exchange(group, from, {}, from, in); }

/// What arrives at the world rank `peer` if the link damages `message`; otherwise empty.
std::vector<std::byte> damaged_by_link(Bytes message, int peer);

/// Copies a chunk to the program's output.
void deliver(Bytes chunk, Bytes output);

/// Readies a staged chunk that came from one rank to be sent on to another.
void prepare_forward(const Group& group, Bytes staged, Rank from, Rank to);

/// Reduces `operand` into `accumulator` with the op of the current call.
void combine(const Group& group, Bytes operand, Bytes accumulator);

/// The largest chunk that holds whole elements.
inline std::size_t reduction_chunk(const Call& call) {
  return std::max(call.width, chunk_bytes / call.width * call.width);
}

/// The part of `whole` that lies in [offset, offset + limit), which may be empty.
inline Bytes piece(Bytes whole, std::size_t offset, std::size_t limit = chunk_bytes) {
  if (offset >= whole.size()) return {};
  return whole.subspan(offset, std::min(limit, whole.size() - offset));
}

inline void copy(Bytes from, Bytes to) {
  if (from.data() != to.data()) std::ranges::copy(from, to.begin());
}

}  // namespace relay_mpi
