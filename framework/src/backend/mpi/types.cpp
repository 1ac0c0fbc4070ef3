#include "backend/mpi/types.hpp"

#include "backend/mpi/library.hpp"

namespace dtest::mpi {
namespace {

MPI_Datatype predefined_type(Dtype dtype, bool c_types) {
  static_assert(sizeof(long) == 8);
  switch (dtype) {
    case Dtype::int8: return c_types ? MPI_SIGNED_CHAR : MPI_INT8_T;
    case Dtype::uint8: return c_types ? MPI_UNSIGNED_CHAR : MPI_UINT8_T;
    case Dtype::int16: return c_types ? MPI_SHORT : MPI_INT16_T;
    case Dtype::uint16: return c_types ? MPI_UNSIGNED_SHORT : MPI_UINT16_T;
    case Dtype::int32: return c_types ? MPI_INT : MPI_INT32_T;
    case Dtype::uint32: return c_types ? MPI_UNSIGNED : MPI_UINT32_T;
    case Dtype::int64: return c_types ? MPI_LONG : MPI_INT64_T;
    case Dtype::uint64: return c_types ? MPI_UNSIGNED_LONG : MPI_UINT64_T;
    case Dtype::float32: return MPI_FLOAT;
    case Dtype::float64: return MPI_DOUBLE;
    default: return MPI_DATATYPE_NULL;
  }
}

MPI_Op predefined_op(Op op) {
  if (op == Op::prod) return MPI_PROD;
  if (op == Op::min) return MPI_MIN;
  return op == Op::max ? MPI_MAX : MPI_SUM;
}

template <Dtype Type, Op Operation>
void user_function(void* in, void* inout, int* count, MPI_Datatype* /*type*/) {
  host_arithmetic::combine(Type, Operation, in, inout, inout, static_cast<std::size_t>(*count));
}

template <Dtype Type>
MPI_User_function* user_function_for(Op op) {
  if (op == Op::prod) return user_function<Type, Op::prod>;
  if (op == Op::min) return user_function<Type, Op::min>;
  return op == Op::max ? user_function<Type, Op::max> : user_function<Type, Op::sum>;
}

MPI_User_function* narrow_function(Dtype dtype, Op op) {
  if (dtype == Dtype::float16) return user_function_for<Dtype::float16>(op);
  if (dtype == Dtype::bfloat16) return user_function_for<Dtype::bfloat16>(op);
  return dtype == Dtype::float8_e4m3 ? user_function_for<Dtype::float8_e4m3>(op)
                                     : user_function_for<Dtype::float8_e5m2>(op);
}

}  // namespace

Typing Types::of(Dtype dtype, Op op, bool c_types) {
  Typing made{predefined_type(dtype, c_types), predefined_op(op)};
  if (made.type != MPI_DATATYPE_NULL) return made;
  if (const auto found = made_.find({dtype, op}); found != made_.end()) return found->second;
  check_mpi(MPI_Type_contiguous(static_cast<int>(size_of(dtype)), MPI_BYTE, &made.type),
            "MPI_Type_contiguous");
  check_mpi(MPI_Type_commit(&made.type), "MPI_Type_commit");
  check_mpi(MPI_Op_create(narrow_function(dtype, op), 1, &made.op), "MPI_Op_create");
  return made_[{dtype, op}] = made;
}

}  // namespace dtest::mpi
