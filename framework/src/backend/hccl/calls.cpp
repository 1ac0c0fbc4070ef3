#include "calls.hpp"

#include <fmt/format.h>

#include "acl.hpp"

namespace dtest::ascend {
namespace {

HcclDataType hccl_type(Dtype dtype) {
  switch (dtype) {
    case Dtype::int8: return HCCL_DATA_TYPE_INT8;
    case Dtype::uint8: return HCCL_DATA_TYPE_UINT8;
    case Dtype::int16: return HCCL_DATA_TYPE_INT16;
    case Dtype::uint16: return HCCL_DATA_TYPE_UINT16;
    case Dtype::int32: return HCCL_DATA_TYPE_INT32;
    case Dtype::uint32: return HCCL_DATA_TYPE_UINT32;
    case Dtype::int64: return HCCL_DATA_TYPE_INT64;
    case Dtype::uint64: return HCCL_DATA_TYPE_UINT64;
    case Dtype::float16: return HCCL_DATA_TYPE_FP16;
    case Dtype::bfloat16: return HCCL_DATA_TYPE_BFP16;
    case Dtype::float32: return HCCL_DATA_TYPE_FP32;
    case Dtype::float64: return HCCL_DATA_TYPE_FP64;
    default: return HCCL_DATA_TYPE_RESERVED;
  }
}

HcclReduceOp hccl_op(Op op) {
  switch (op) {
    case Op::sum: return HCCL_REDUCE_SUM;
    case Op::prod: return HCCL_REDUCE_PROD;
    case Op::min: return HCCL_REDUCE_MIN;
    case Op::max: return HCCL_REDUCE_MAX;
    default: return HCCL_REDUCE_RESERVED;
  }
}

std::vector<std::uint64_t> column_of(const Blocks& blocks, std::size_t Block::* member) {
  std::vector<std::uint64_t> values;
  for (const Block& block : blocks) values.push_back(block.*member);
  return values;
}

}  // namespace

void check_hccl(HcclResult result, const char* call) {
  if (result != HCCL_SUCCESS)
    throw LibraryError(fmt::format("{} failed with HCCL error {}: {}", call, static_cast<int>(result),
                                   HcclGetErrorString(result)),
                       result);
}

std::optional<std::string> why_not_in_hccl(const Call& call) {
  using enum Dtype;
  const Dtype dtype = call.dtype;
  if (call.collective == Collective::gather) return "HCCL has no gather";
  if (hccl_type(dtype) == HCCL_DATA_TYPE_RESERVED) return "only the Ascend 950 has float8";
  if (!reduces(call.collective)) return std::nullopt;
  if (hccl_op(call.op) == HCCL_REDUCE_RESERVED) return fmt::format("HCCL has no {}", name(call.op));
  if (dtype == uint8 || dtype == uint16 || dtype == uint32)
    return fmt::format("HCCL does not reduce {}", name(dtype));
  if (dtype == uint64 || dtype == float64) return fmt::format("only the Ascend 950 reduces {}", name(dtype));
  if (call.op == Op::prod && (dtype == int16 || dtype == bfloat16))
    return fmt::format("HCCL has no prod of {}", name(dtype));
  return std::nullopt;
}

HcclSendRecvItem as_item(const Operation& operation) {
  const bool sends = operation.call.collective == Collective::send;
  return {sends ? HCCL_SEND : HCCL_RECV, sends ? operation.input.data : operation.output.data,
          operation.call.count, hccl_type(operation.call.dtype),
          static_cast<std::uint32_t>(operation.call.root)};
}

void issue(const Operation& operation, HcclComm comm, int rank) {
  const Call& call = operation.call;
  void* const input = operation.input.data;
  void* const output = operation.output.data;
  const std::uint64_t count = call.count;
  const HcclDataType type = hccl_type(call.dtype);
  const HcclReduceOp op = hccl_op(call.op);
  const auto root = static_cast<std::uint32_t>(call.root);
  aclrtStream stream = operation.stream;
  switch (call.collective) {
    case Collective::all_reduce:
      return check_hccl(HcclAllReduce(input, output, count, type, op, comm, stream), "HcclAllReduce");
    case Collective::broadcast:
      // It works only in place.
      if (const std::size_t bytes = operation.output.bytes();
          rank == call.root && !operation.in_place && bytes > 0)
        check_acl(aclrtMemcpyAsync(output, bytes, input, bytes, ACL_MEMCPY_DEVICE_TO_DEVICE, stream),
                  "aclrtMemcpyAsync");
      return check_hccl(HcclBroadcast(output, count, type, root, comm, stream), "HcclBroadcast");
    case Collective::reduce:
      // It wants an output on every rank.
      return check_hccl(
          HcclReduce(input, output == nullptr ? input : output, count, type, op, root, comm, stream),
          "HcclReduce");
    case Collective::all_gather:
      return check_hccl(HcclAllGather(input, output, count, type, comm, stream), "HcclAllGather");
    case Collective::reduce_scatter:
      return check_hccl(HcclReduceScatter(input, output, count, type, op, comm, stream), "HcclReduceScatter");
    case Collective::all_to_all:
      return check_hccl(HcclAlltoAll(input, count, type, output, count, type, comm, stream), "HcclAlltoAll");
    case Collective::all_to_all_v:
      return check_hccl(
          HcclAlltoAllV(input, column_of(operation.sent, &Block::count).data(),
                        column_of(operation.sent, &Block::offset).data(), type, output,
                        column_of(operation.received, &Block::count).data(),
                        column_of(operation.received, &Block::offset).data(), type, comm, stream),
          "HcclAlltoAllV");
    case Collective::scatter:
      return check_hccl(HcclScatter(input, output, count, type, root, comm, stream), "HcclScatter");
    case Collective::send: return check_hccl(HcclSend(input, count, type, root, comm, stream), "HcclSend");
    case Collective::recv: return check_hccl(HcclRecv(output, count, type, root, comm, stream), "HcclRecv");
    case Collective::barrier: return check_hccl(HcclBarrier(comm, stream), "HcclBarrier");
    default: throw Error("HCCL has no such call");
  }
}

}  // namespace dtest::ascend
