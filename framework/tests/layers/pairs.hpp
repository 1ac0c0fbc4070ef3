#pragma once

#include <nccl.h>

#include <cstddef>

/// Some bytes to or from one peer.
struct Part {
  const void* buffer = nullptr;
  std::size_t offset = 0;
  std::size_t bytes = 0;

  [[nodiscard]] char* start() const { return const_cast<char*>(static_cast<const char*>(buffer)) + offset; }
};

/// One group with `sent(peer)` and `received(peer)` for each rank.
template <class Sent, class Received>
ncclResult_t exchange(ncclComm_t comm, cudaStream_t stream, Sent sent, Received received) {
  int size = 0;
  ncclResult_t result = ncclCommCount(comm, &size);
  ncclGroupStart();
  for (int peer = 0; peer < size && result == ncclSuccess; ++peer) {
    const Part out = sent(peer);
    const Part in = received(peer);
    if (out.buffer != nullptr && in.buffer != nullptr && out.start() == in.start() && out.bytes > 0) continue;
    if (out.bytes > 0) result = ncclSend(out.start(), out.bytes, ncclUint8, peer, comm, stream);
    if (in.bytes > 0 && result == ncclSuccess)
      result = ncclRecv(in.start(), in.bytes, ncclUint8, peer, comm, stream);
  }
  const ncclResult_t ended = ncclGroupEnd();
  return result == ncclSuccess ? ended : result;
}

inline int rank_in(ncclComm_t comm) {
  int rank = 0;
  ncclCommUserRank(comm, &rank);
  return rank;
}

inline ncclResult_t scatter_bytes(const void* input, void* output, std::size_t bytes, int root,
                                  ncclComm_t comm, cudaStream_t stream) {
  const bool is_root = rank_in(comm) == root;
  return exchange(
      comm, stream, [&](int peer) { return is_root ? Part{input, peer * bytes, bytes} : Part{}; },
      [&](int peer) { return peer == root ? Part{output, 0, bytes} : Part{}; });
}

inline ncclResult_t transpose_bytes(const void* input, const void* output, std::size_t bytes, ncclComm_t comm,
                                    cudaStream_t stream) {
  return exchange(
      comm, stream, [&](int peer) { return Part{input, peer * bytes, bytes}; },
      [&](int peer) { return Part{output, peer * bytes, bytes}; });
}

/// Counts and offsets are in elements of `width` bytes.
struct Blocks {
  const void* buffer;
  const std::size_t* counts;
  const std::size_t* offsets;
  std::size_t width;

  Part operator()(int peer) const { return {buffer, offsets[peer] * width, counts[peer] * width}; }
};
