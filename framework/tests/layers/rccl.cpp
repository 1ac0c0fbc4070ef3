// What RCCL 2.21.5 adds to NCCL's interface. The stand-in is the rest, as that version:
// STANDIN_NCCL_VERSION=22105.
#include <array>

#include "pairs.hpp"

namespace {

std::size_t bytes_in(ncclDataType_t type) {
  constexpr std::array<std::size_t, 12> widths{1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1};
  return widths.at(type);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,readability-identifier-naming)
extern "C" {

ncclResult_t ncclGetVersion(int* version) {
  *version = 22105;
  return ncclSuccess;
}

ncclResult_t ncclAllToAll(const void* input, void* output, size_t count, ncclDataType_t type, ncclComm_t comm,
                          cudaStream_t stream) {
  return transpose_bytes(input, output, count * bytes_in(type), comm, stream);
}

ncclResult_t ncclAllToAllv(const void* input, const size_t* sent, const size_t* sent_at, void* output,
                           const size_t* received, const size_t* received_at, ncclDataType_t type,
                           ncclComm_t comm, cudaStream_t stream) {
  return exchange(comm, stream, Blocks{input, sent, sent_at, bytes_in(type)},
                  Blocks{output, received, received_at, bytes_in(type)});
}

ncclResult_t ncclGather(const void* input, void* output, size_t count, ncclDataType_t type, int root,
                        ncclComm_t comm, cudaStream_t stream) {
  const std::size_t bytes = count * bytes_in(type);
  const bool is_root = rank_in(comm) == root;
  return exchange(
      comm, stream, [&](int peer) { return peer == root ? Part{input, 0, bytes} : Part{}; },
      [&](int peer) { return is_root ? Part{output, peer * bytes, bytes} : Part{}; });
}

ncclResult_t ncclScatter(const void* input, void* output, size_t count, ncclDataType_t type, int root,
                         ncclComm_t comm, cudaStream_t stream) {
  return scatter_bytes(input, output, count * bytes_in(type), root, comm, stream);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name,readability-identifier-naming)
