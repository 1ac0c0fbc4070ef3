// HCCL on the stand-in's NCCL. It refuses what HCCL refuses on an Atlas A2. With HCCL_LAYER_LOG set, it
// prints the configuration of each communicator.
#include <hccl/hccl.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <list>
#include <memory>
#include <set>
#include <string>

#include "pairs.hpp"

namespace {

using Block = std::shared_ptr<void>;

Block on_the_device(std::size_t bytes) {
  void* block = nullptr;
  cudaMalloc(&block, bytes);
  return {block, cudaFree};
}

/// NCCL has no int16, so the host reduces what an all-gather brings.
struct ShortReduction {
  HcclReduceOp op;
  int ranks;
  std::size_t count;
  Block gathered;
  Block on_host;

  static void run(void* self) {
    const auto& [op, ranks, count, gathered, on_host] = *static_cast<ShortReduction*>(self);
    auto* const values = static_cast<std::int16_t*>(on_host.get());
    for (std::size_t at = count; at < count * ranks; ++at) {
      std::int16_t& result = values[at % count];
      result = op == HCCL_REDUCE_SUM   ? static_cast<std::int16_t>(result + values[at])
               : op == HCCL_REDUCE_MIN ? std::min(result, values[at])
                                       : std::max(result, values[at]);
    }
  }
};

struct Comm {
  ncclComm_t nccl = nullptr;
  std::uint32_t rank = 0;
  std::uint32_t size = 0;
  std::string name;
  Block byte = on_the_device(1);
  std::list<ShortReduction> reductions = {};
};

std::set<std::string> names_in_use;

Comm& own(HcclComm comm) { return *static_cast<Comm*>(comm); }
cudaStream_t in(aclrtStream stream) { return static_cast<cudaStream_t>(stream); }
HcclResult as_hccl(ncclResult_t result) { return result == ncclSuccess ? HCCL_SUCCESS : HCCL_E_INTERNAL; }

/// 0 for a type that an A2 lacks.
std::size_t width_of(HcclDataType type) {
  constexpr std::size_t widths[] = {1, 2, 4, 2, 4, 8, 8, 1, 2, 4, 8, 2};
  return type <= HCCL_DATA_TYPE_BFP16 ? widths[type] : 0;
}

/// The checks that every call starts with. `work` makes the call.
template <class Work>
HcclResult checked(std::uint64_t count, HcclDataType type, std::initializer_list<const void*> pointers,
                   Work work) {
  if (count == 0) return HCCL_SUCCESS;
  if (std::ranges::count(pointers, nullptr) > 0) return HCCL_E_PTR;
  return width_of(type) == 0 ? HCCL_E_NOT_SUPPORT : work(count * width_of(type));
}

/// This rank gets `kept` elements of the result, from number `first` on.
struct Reduction {
  void* input;
  void* output;
  std::size_t count;
  std::size_t first;
  std::size_t kept;
};

template <class Native>
HcclResult reduce(Reduction call, HcclDataType type, HcclReduceOp op, HcclComm comm, aclrtStream stream,
                  Native native) {
  return checked(call.count, type, {call.input, call.output, comm, stream}, [&](std::size_t bytes) {
    const bool is_short = type == HCCL_DATA_TYPE_INT16;
    if ((type > HCCL_DATA_TYPE_INT64 && type != HCCL_DATA_TYPE_BFP16) || op > HCCL_REDUCE_MIN ||
        (op == HCCL_REDUCE_PROD && (is_short || type == HCCL_DATA_TYPE_BFP16)))
      return HCCL_E_NOT_SUPPORT;
    constexpr ncclDataType_t types[] = {ncclInt8, ncclInt8, ncclInt32, ncclFloat16, ncclFloat32, ncclInt64};
    constexpr auto bfloat16 = static_cast<ncclDataType_t>(9);
    if (!is_short)
      return as_hccl(
          native(type == HCCL_DATA_TYPE_BFP16 ? bfloat16 : types[type], static_cast<ncclRedOp_t>(op)));
    const std::size_t all = bytes * own(comm).size;
    void* pinned = nullptr;
    cudaMallocHost(&pinned, all);
    ShortReduction& work = own(comm).reductions.emplace_back(ShortReduction{
        op, static_cast<int>(own(comm).size), call.count, on_the_device(all), {pinned, cudaFreeHost}});
    const ncclResult_t result =
        ncclAllGather(call.input, work.gathered.get(), bytes, ncclUint8, own(comm).nccl, in(stream));
    cudaMemcpyAsync(pinned, work.gathered.get(), all, cudaMemcpyDeviceToHost, in(stream));
    cudaLaunchHostFunc(in(stream), ShortReduction::run, &work);
    if (call.kept > 0)
      cudaMemcpyAsync(call.output, static_cast<std::int16_t*>(pinned) + call.first, 2 * call.kept,
                      cudaMemcpyHostToDevice, in(stream));
    return as_hccl(result);
  });
}

HcclResult post(const HcclSendRecvItem& item, HcclComm comm, aclrtStream stream) {
  return checked(item.count, item.dataType, {item.buf, comm, stream}, [&](std::size_t bytes) {
    const auto peer = static_cast<int>(item.remoteRank);
    return as_hccl(item.sendRecvType == HCCL_SEND
                       ? ncclSend(item.buf, bytes, ncclUint8, peer, own(comm).nccl, in(stream))
                       : ncclRecv(item.buf, bytes, ncclUint8, peer, own(comm).nccl, in(stream)));
  });
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
const char* HcclGetErrorString(HcclResult code) {
  return code == HCCL_E_NOT_SUPPORT ? "not supported" : "refused";
}

HcclResult HcclGetRootInfo(HcclRootInfo* root) {
  return as_hccl(ncclGetUniqueId(reinterpret_cast<ncclUniqueId*>(root)));
}

HcclResult HcclCommInitRootInfoConfig(uint32_t size, const HcclRootInfo* root, uint32_t rank,
                                      const HcclCommConfig* config, HcclComm* comm) {
  constexpr uint32_t unset = 0xffffffff;
  uint32_t magic = 0;
  std::memcpy(&magic, config->reserved + sizeof(size_t), sizeof magic);
  const uint32_t traffic = config->hcclRdmaTrafficClass;
  const std::string name = config->hcclCommName;
  if (magic != HCCL_COMM_CONFIG_MAGIC_WORD || config->hcclBufferSize == 0 ||
      (traffic != unset && (traffic > 255 || traffic % 4 != 0)) ||
      (config->hcclRdmaServiceLevel != unset && config->hcclRdmaServiceLevel > 7) ||
      (!name.empty() && !names_in_use.insert(name).second))
    return HCCL_E_PARA;
  if (std::getenv("HCCL_LAYER_LOG") != nullptr) {
    std::fprintf(stderr, "hccl: name %s, buffer %u, class %u, level %u, expansion %u\n", name.c_str(),
                 config->hcclBufferSize, traffic, config->hcclRdmaServiceLevel, config->hcclOpExpansionMode);
  }
  *comm = new Comm{nullptr, rank, size, name};
  return as_hccl(ncclCommInitRank(&own(*comm).nccl, static_cast<int>(size),
                                  *reinterpret_cast<const ncclUniqueId*>(root), static_cast<int>(rank)));
}

// It waits for no peer.
HcclResult HcclCommDestroy(HcclComm comm) {
  const std::unique_ptr<Comm> ending{&own(comm)};
  names_in_use.erase(ending->name);
  return as_hccl(ncclCommAbort(ending->nccl));
}

HcclResult HcclGetRankId(HcclComm comm, uint32_t* rank) {
  *rank = own(comm).rank;
  return HCCL_SUCCESS;
}

HcclResult HcclGetRankSize(HcclComm comm, uint32_t* size) {
  *size = own(comm).size;
  return HCCL_SUCCESS;
}

HcclResult HcclGetCommAsyncError(HcclComm comm, HcclResult* error) {
  ncclResult_t state = ncclSuccess;
  const ncclResult_t result = ncclCommGetAsyncError(own(comm).nccl, &state);
  *error = state == ncclSuccess ? HCCL_SUCCESS : HCCL_E_REMOTE;
  return as_hccl(result);
}

HcclResult HcclAllReduce(void* input, void* output, uint64_t count, HcclDataType type, HcclReduceOp op,
                         HcclComm comm, aclrtStream stream) {
  return reduce({input, output, count, 0, count}, type, op, comm, stream, [&](auto... how) {
    return ncclAllReduce(input, output, count, how..., own(comm).nccl, in(stream));
  });
}

HcclResult HcclReduce(void* input, void* output, uint64_t count, HcclDataType type, HcclReduceOp op,
                      uint32_t root, HcclComm comm, aclrtStream stream) {
  return reduce({input, output, count, 0, own(comm).rank == root ? count : 0}, type, op, comm, stream,
                [&](auto... how) {
                  return ncclReduce(input, output, count, how..., static_cast<int>(root), own(comm).nccl,
                                    in(stream));
                });
}

HcclResult HcclReduceScatter(void* input, void* output, uint64_t count, HcclDataType type, HcclReduceOp op,
                             HcclComm comm, aclrtStream stream) {
  return reduce({input, output, count * own(comm).size, count * own(comm).rank, count}, type, op, comm,
                stream, [&](auto... how) {
                  return ncclReduceScatter(input, output, count, how..., own(comm).nccl, in(stream));
                });
}

HcclResult HcclBroadcast(void* data, uint64_t count, HcclDataType type, uint32_t root, HcclComm comm,
                         aclrtStream stream) {
  return checked(count, type, {data, comm, stream}, [&](std::size_t bytes) {
    return as_hccl(
        ncclBroadcast(data, data, bytes, ncclUint8, static_cast<int>(root), own(comm).nccl, in(stream)));
  });
}

HcclResult HcclAllGather(void* input, void* output, uint64_t count, HcclDataType type, HcclComm comm,
                         aclrtStream stream) {
  return checked(count, type, {input, output, comm, stream}, [&](std::size_t bytes) {
    return as_hccl(ncclAllGather(input, output, bytes, ncclUint8, own(comm).nccl, in(stream)));
  });
}

HcclResult HcclScatter(void* input, void* output, uint64_t count, HcclDataType type, uint32_t root,
                       HcclComm comm, aclrtStream stream) {
  return checked(
      count, type, {own(comm).rank == root ? input : output, output, stream}, [&](std::size_t bytes) {
        return as_hccl(
            scatter_bytes(input, output, bytes, static_cast<int>(root), own(comm).nccl, in(stream)));
      });
}

HcclResult HcclAlltoAll(const void* input, uint64_t count, HcclDataType type, const void* output,
                        uint64_t received, HcclDataType received_type, HcclComm comm, aclrtStream stream) {
  return checked(count, type, {input, output, comm, stream}, [&](std::size_t bytes) {
    if (input == output || count != received || type != received_type) return HCCL_E_PARA;
    return as_hccl(transpose_bytes(input, output, bytes, own(comm).nccl, in(stream)));
  });
}

HcclResult HcclAlltoAllV(const void* input, const void* sent, const void* sent_at, HcclDataType type,
                         const void* output, const void* received, const void* received_at,
                         HcclDataType /*received_type*/, HcclComm comm, aclrtStream stream) {
  return checked(1, type, {sent, sent_at, received, received_at, comm, stream}, [&](std::size_t width) {
    if (input != nullptr && input == output) return HCCL_E_PARA;
    const auto sizes = [](const void* row) { return static_cast<const std::size_t*>(row); };
    return as_hccl(exchange(own(comm).nccl, in(stream), Blocks{input, sizes(sent), sizes(sent_at), width},
                            Blocks{output, sizes(received), sizes(received_at), width}));
  });
}

HcclResult HcclBarrier(HcclComm comm, aclrtStream stream) {
  void* const byte = own(comm).byte.get();
  return as_hccl(ncclAllReduce(byte, byte, 1, ncclUint8, ncclSum, own(comm).nccl, in(stream)));
}

HcclResult HcclSend(void* data, uint64_t count, HcclDataType type, uint32_t to, HcclComm comm,
                    aclrtStream stream) {
  return count > 0 && to == own(comm).rank ? HCCL_E_NOT_SUPPORT
                                           : post({HCCL_SEND, data, count, type, to}, comm, stream);
}

HcclResult HcclRecv(void* data, uint64_t count, HcclDataType type, uint32_t from, HcclComm comm,
                    aclrtStream stream) {
  return count > 0 && from == own(comm).rank ? HCCL_E_NOT_SUPPORT
                                             : post({HCCL_RECV, data, count, type, from}, comm, stream);
}

HcclResult HcclBatchSendRecv(HcclSendRecvItem* items, uint32_t count, HcclComm comm, aclrtStream stream) {
  HcclResult result = HCCL_SUCCESS;
  ncclGroupStart();
  for (uint32_t at = 0; at < count && result == HCCL_SUCCESS; ++at) result = post(items[at], comm, stream);
  const HcclResult ended = as_hccl(ncclGroupEnd());
  return result == HCCL_SUCCESS ? ended : result;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
