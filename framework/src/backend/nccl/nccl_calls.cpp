#include "backend/nccl/nccl_calls.hpp"

#include <fmt/format.h>

#include "backend/nccl/nccl_intent.hpp"
#include "core/calls.hpp"

namespace dtest {
namespace {

/// The way that NCCL's guide gives, for what the loaded version has no function for.
ncclResult_t exchange_in_pairs(const NcclTarget& target, const Operation& operation) {
  const auto [collective, dtype, op, count, root] = operation.call;
  const bool uneven = collective == Collective::all_to_all_v;
  auto* const stream = static_cast<cudaStream_t>(operation.stream);
  const auto travels = [&](int from, int to) {
    return collective == Collective::gather ? to == root : collective != Collective::scatter || from == root;
  };
  ncclResult_t result = ncclGroupStart();
  for (int peer = 0; peer < target.size && result == ncclSuccess; ++peer) {
    const auto place = static_cast<std::size_t>(peer);
    const Block sent =
        uneven ? operation.sent[place] : Block{input_has_blocks(collective) ? place * count : 0, count};
    const Block received =
        uneven ? operation.received[place] : Block{output_has_blocks(collective) ? place * count : 0, count};
    if (peer == target.rank && operation.in_place) continue;
    if (travels(target.rank, peer))
      result = ncclSend(operation.input.part(sent.offset, 0).data, sent.count, nccl_type(dtype), peer,
                        target.comm, stream);
    if (travels(peer, target.rank) && result == ncclSuccess) {
      result = ncclRecv(operation.output.part(received.offset, 0).data, received.count, nccl_type(dtype),
                        peer, target.comm, stream);
    }
  }
  const ncclResult_t ended = ncclGroupEnd();
  return result == ncclSuccess ? ended : result;
}

ncclResult_t issue_one_sided(const NcclTarget& target, const Operation& operation) {
  const Call& call = operation.call;
  const NcclLibrary& library = target.library;
  auto* const stream = static_cast<cudaStream_t>(operation.stream);
  if (call.collective == Collective::signal) return library.signal(call.root, 0, 0, 0, target.comm, stream);
  if (call.collective == Collective::wait_signals) {
    std::vector<NcclSignalWait> waits;
    for (int peer = 0; peer < target.size; ++peer) {
      if (const int count = operation.signals[static_cast<std::size_t>(peer)]; count > 0)
        waits.push_back({count, peer});
    }
    return library.wait_signal(static_cast<int>(waits.size()), waits.data(), target.comm, stream);
  }
  const auto* window = target.registrations.window_of(operation.output);
  if (window == nullptr || target.registrations.window_of(operation.input) == nullptr)
    throw Error("both buffers of a put must lie in windows");
  const auto offset =
      static_cast<std::size_t>(static_cast<std::byte*>(operation.output.data) - window->memory.data());
  return library.put_signal(operation.input.data, call.count, nccl_type(call.dtype), call.root,
                            window->handle, offset, 0, 0, 0, target.comm, stream);
}

ncclResult_t issue_with_kernel(const NcclTarget& target, const Operation& operation, ncclRedOp_t reduction) {
  const Call& call = operation.call;
  const NcclLibrary& library = target.library;
  const NcclCallConfig config = operation.kernel == copy_engine_kernel
                                    ? NcclCallConfig{.cta_policy = cta_policy_zero}
                                    : NcclCallConfig{.kernel = operation.kernel.c_str()};
  const auto make = [&](auto function, auto... arguments) {
    return function(operation.input.data, operation.output.data, call.count, nccl_type(call.dtype),
                    arguments..., target.comm, static_cast<cudaStream_t>(operation.stream), &config);
  };
  switch (call.collective) {
    case Collective::all_reduce: return make(library.all_reduce_config, reduction);
    case Collective::broadcast: return make(library.broadcast_config, call.root);
    case Collective::reduce: return make(library.reduce_config, reduction, call.root);
    case Collective::all_gather: return make(library.all_gather_config);
    case Collective::reduce_scatter: return make(library.reduce_scatter_config, reduction);
    case Collective::all_to_all: return make(library.all_to_all_config);
    case Collective::gather: return make(library.gather_config, call.root);
    case Collective::scatter: return make(library.scatter_config, call.root);
    default: throw Error("it has no kernel to choose");
  }
}

}  // namespace

ncclDataType_t nccl_type(Dtype dtype) {
  switch (dtype) {
    case Dtype::int8: return ncclInt8;
    case Dtype::uint8: return ncclUint8;
    case Dtype::int32: return ncclInt32;
    case Dtype::uint32: return ncclUint32;
    case Dtype::int64: return ncclInt64;
    case Dtype::uint64: return ncclUint64;
    case Dtype::float16: return ncclFloat16;
    case Dtype::bfloat16: return ncclBfloat16;
    case Dtype::float32: return ncclFloat32;
    case Dtype::float64: return ncclFloat64;
    // By number: a binary built with a header from before 2.24 may run on a library that has them.
    case Dtype::float8_e4m3: return static_cast<ncclDataType_t>(10);
    case Dtype::float8_e5m2: return static_cast<ncclDataType_t>(11);
    default: throw Error(fmt::format("NCCL has no {}", name(dtype)));
  }
}

ncclRedOp_t nccl_op(Op op) {
  switch (op) {
    case Op::prod: return ncclProd;
    case Op::min: return ncclMin;
    case Op::max: return ncclMax;
    case Op::avg: return ncclAvg;
    default: return ncclSum;
  }
}

const char* nccl_name(Collective collective) {
  switch (collective) {
    case Collective::broadcast: return "ncclBroadcast";
    case Collective::reduce: return "ncclReduce";
    case Collective::all_gather: return "ncclAllGather";
    case Collective::reduce_scatter: return "ncclReduceScatter";
    case Collective::all_to_all: return "NCCL's all-to-all";
    case Collective::all_to_all_v: return "a group of ncclSend and ncclRecv";
    case Collective::gather: return "NCCL's gather";
    case Collective::scatter: return "NCCL's scatter";
    case Collective::send: return "ncclSend";
    case Collective::recv: return "ncclRecv";
    case Collective::put: return "ncclPutSignal";
    case Collective::signal: return "ncclSignal";
    case Collective::wait_signals: return "ncclWaitSignal";
    case Collective::all_gather_v:
    case Collective::reduce_scatter_v:
    case Collective::scan:
    case Collective::exscan:
    case Collective::send_recv:
    case Collective::barrier:
    case Collective::all_reduce: break;
  }
  return "ncclAllReduce";
}

ncclResult_t issue(const NcclTarget& target, const Operation& operation, ncclRedOp_t reduction) {
  if (!operation.kernel.empty()) return issue_with_kernel(target, operation, reduction);
  const auto [collective, dtype, op, count, root] = operation.call;
  NcclLibrary& library = target.library;
  ncclComm_t comm = target.comm;
  const ncclDataType_t type = nccl_type(dtype);
  const void* input = operation.input.data;
  void* output = operation.output.data;
  auto* const stream = static_cast<cudaStream_t>(operation.stream);
  switch (collective) {
    case Collective::all_reduce: return ncclAllReduce(input, output, count, type, reduction, comm, stream);
    case Collective::broadcast: return ncclBroadcast(input, output, count, type, root, comm, stream);
    case Collective::reduce: return ncclReduce(input, output, count, type, reduction, root, comm, stream);
    case Collective::all_gather: return ncclAllGather(input, output, count, type, comm, stream);
    case Collective::reduce_scatter:
      return ncclReduceScatter(input, output, count, type, reduction, comm, stream);
    case Collective::send: return ncclSend(input, count, type, root, comm, stream);
    case Collective::recv: return ncclRecv(output, count, type, root, comm, stream);
    case Collective::barrier:
      return ncclAllReduce(library.barrier_byte(), library.barrier_byte(), 1, ncclUint8, ncclSum, comm,
                           stream);
    case Collective::put:
    case Collective::signal:
    case Collective::wait_signals: return issue_one_sided(target, operation);
    case Collective::send_recv: throw Error("it must be given as a send and a recv");
    case Collective::all_gather_v:
    case Collective::reduce_scatter_v:
    case Collective::scan:
    case Collective::exscan: throw Error("NCCL has no such call");
    case Collective::all_to_all:
    case Collective::all_to_all_v:
    case Collective::gather:
    case Collective::scatter: break;
  }
  if (collective == Collective::all_to_all && library.all_to_all != nullptr)
    return library.all_to_all(input, output, count, type, comm, stream);
  if (collective == Collective::all_to_all_v && library.all_to_all_v != nullptr) {
    const auto column = [](const Blocks& blocks, std::size_t Block::* member) {
      std::vector<std::size_t> values;
      for (const Block& block : blocks) values.push_back(block.*member);
      return values;
    };
    return library.all_to_all_v(input, column(operation.sent, &Block::count).data(),
                                column(operation.sent, &Block::offset).data(), output,
                                column(operation.received, &Block::count).data(),
                                column(operation.received, &Block::offset).data(), type, comm, stream);
  }
  const auto rooted = collective == Collective::gather ? library.gather : library.scatter;
  if (has_root(collective) && rooted != nullptr)
    return rooted(input, output, count, type, root, comm, stream);
  return exchange_in_pairs(target, operation);
}

}  // namespace dtest
