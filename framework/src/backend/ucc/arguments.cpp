#include "arguments.hpp"

namespace dtest::ucc_backend {
namespace {

ucc_datatype_t ucc_type(Dtype dtype) {
  switch (dtype) {
    case Dtype::int8: return UCC_DT_INT8;
    case Dtype::uint8: return UCC_DT_UINT8;
    case Dtype::int16: return UCC_DT_INT16;
    case Dtype::uint16: return UCC_DT_UINT16;
    case Dtype::int32: return UCC_DT_INT32;
    case Dtype::uint32: return UCC_DT_UINT32;
    case Dtype::int64: return UCC_DT_INT64;
    case Dtype::uint64: return UCC_DT_UINT64;
    case Dtype::float16: return UCC_DT_FLOAT16;
    case Dtype::bfloat16: return UCC_DT_BFLOAT16;
    case Dtype::float32: return UCC_DT_FLOAT32;
    case Dtype::float64: return UCC_DT_FLOAT64;
    default: throw Error("UCC has no float8");
  }
}

ucc_reduction_op_t ucc_op(Op op) {
  switch (op) {
    case Op::prod: return UCC_OP_PROD;
    case Op::min: return UCC_OP_MIN;
    case Op::max: return UCC_OP_MAX;
    case Op::avg: return UCC_OP_AVG;
    default: return UCC_OP_SUM;
  }
}

ucc_coll_type_t ucc_collective(Collective collective) {
  switch (collective) {
    case Collective::all_reduce: return UCC_COLL_TYPE_ALLREDUCE;
    case Collective::broadcast: return UCC_COLL_TYPE_BCAST;
    case Collective::reduce: return UCC_COLL_TYPE_REDUCE;
    case Collective::all_gather: return UCC_COLL_TYPE_ALLGATHER;
    case Collective::all_gather_v: return UCC_COLL_TYPE_ALLGATHERV;
    case Collective::reduce_scatter: return UCC_COLL_TYPE_REDUCE_SCATTER;
    case Collective::reduce_scatter_v: return UCC_COLL_TYPE_REDUCE_SCATTERV;
    case Collective::all_to_all: return UCC_COLL_TYPE_ALLTOALL;
    case Collective::all_to_all_v: return UCC_COLL_TYPE_ALLTOALLV;
    case Collective::gather: return UCC_COLL_TYPE_GATHER;
    case Collective::scatter: return UCC_COLL_TYPE_SCATTER;
    case Collective::barrier: return UCC_COLL_TYPE_BARRIER;
    default: throw Error("UCC has no such call");
  }
}

}  // namespace

Arguments::Arguments(const Operation& operation, int rank) {
  const auto [collective, dtype, op, count, root] = operation.call;
  const CollectiveTraits traits = traits_of(collective);
  const bool is_root = rank == root;
  const bool in_place =
      operation.in_place && (is_root || !traits.has_root()) && collective != Collective::broadcast;
  native.mask = UCC_COLL_ARGS_FIELD_FLAGS;
  if (in_place) native.flags = UCC_COLL_ARGS_FLAG_IN_PLACE;
  native.coll_type = ucc_collective(collective);
  native.op = ucc_op(op);
  native.root = static_cast<std::uint64_t>(root);

  const ucc_datatype_t type = ucc_type(dtype);
  const auto whole = [&](View view) {
    return ucc_coll_buffer_info_t{view.data, view.count, type, UCC_MEMORY_TYPE_HOST};
  };
  const auto in_blocks = [&](View view, const Blocks& blocks, std::vector<std::uint32_t>& table) {
    for (const auto member : {&Block::count, &Block::offset}) {
      for (const Block& block : blocks) {
        if (block.*member > INT32_MAX) throw Error("dtest gives UCC counts and offsets below 2^31");
        table.push_back(static_cast<std::uint32_t>(block.*member));
      }
    }
    return ucc_coll_buffer_info_v_t{view.data, reinterpret_cast<ucc_count_t*>(table.data()),
                                    reinterpret_cast<ucc_aint_t*>(table.data() + blocks.size()), type,
                                    UCC_MEMORY_TYPE_HOST};
  };
  // In place, a reduce-scatter takes the whole input as its destination. A broadcast has only a source.
  const View output = in_place && reduces(collective) ? operation.input : operation.output;
  native.src.info = whole(collective == Collective::broadcast ? output : operation.input);
  native.dst.info = whole(output);
  if (collective == Collective::all_to_all_v)
    native.src.info_v = in_blocks(operation.input, operation.sent, sent_);
  const Blocks& blocks = collective == Collective::reduce_scatter_v ? operation.sent : operation.received;
  if (!blocks.empty()) native.dst.info_v = in_blocks(output, blocks, received_);
}

}  // namespace dtest::ucc_backend
