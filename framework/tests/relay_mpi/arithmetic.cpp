// The local step of a reduction, and the faults of arithmetic.

#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>

#include "fault.hpp"
#include "steps.hpp"

namespace relay_mpi {
namespace {

/// Replaces each result with `change(result, operand)`.
template <class T, class Change>
void rewrite(Bytes operands, Bytes results, Change change) {
  for (std::size_t at = 0; at < results.size(); at += sizeof(T)) {
    T operand{};
    T result{};
    std::memcpy(&operand, &operands[at], sizeof(T));
    std::memcpy(&result, &results[at], sizeof(T));
    result = change(result, operand);
    std::memcpy(&results[at], &result, sizeof(T));
  }
}

template <class T>
T flush(T result, T /*operand*/) {
  return std::fpclassify(result) == FP_SUBNORMAL ? std::copysign(T{0}, result) : result;
}

/// Loses a carry that enters bit 32 and should run on to bit 40, as a path that is too slow would.
std::uint64_t lose_carry(std::uint64_t sum, std::uint64_t operand) {
  const std::uint64_t differing = (sum - operand) ^ operand;
  const std::uint64_t carries = sum ^ differing;
  const bool long_path = (carries >> 32U & 1U) != 0 && (differing >> 32U & 0xffU) == 0xffU;
  return long_path ? sum - (std::uint64_t{1} << 40U) : sum;
}

bool is_integer64(MPI_Datatype type) {
  return type == MPI_INT64_T || type == MPI_UINT64_T || type == MPI_LONG || type == MPI_UNSIGNED_LONG;
}

bool is_arithmetic(MPI_Op op) { return op == MPI_SUM || op == MPI_PROD || op == MPI_MIN || op == MPI_MAX; }

MPI_Op choose_kernel(const Call& call, const Call& previous) {
  const bool same_shape =
      call.kind == previous.kind && call.type == previous.type && call.count == previous.count;
  const bool stale = active("stale_kernel") && same_shape && call.count >= 64 && is_arithmetic(call.op) &&
                     is_arithmetic(previous.op);
  return stale ? previous.op : call.op;
}

}  // namespace

void combine(const Group& group, Bytes operand, Bytes accumulator) {
  if (accumulator.empty()) return;
  const Call& call = group.call;
  const std::size_t count = accumulator.size() / call.width;
  check(PMPI_Reduce_local(operand.data(), accumulator.data(), static_cast<int>(count), call.type,
                          choose_kernel(call, group.previous)));

  if (active("flushed_subnormals") && (call.op == MPI_SUM || call.op == MPI_PROD)) {
    if (call.type == MPI_FLOAT) rewrite<float>(operand, accumulator, flush<float>);
    if (call.type == MPI_DOUBLE) rewrite<double>(operand, accumulator, flush<double>);
  }
  if (active("lost_carry") && call.op == MPI_SUM && is_integer64(call.type))
    rewrite<std::uint64_t>(operand, accumulator, lose_carry);
  if (active("marginal_lane") && call.op == MPI_SUM && call.type == MPI_FLOAT && count >= 16 && draw(30) == 0)
    accumulator[(draw(count / 16) * 16 + 11) * sizeof(float)] ^= std::byte{0x40};
  if (active("max_identity") && call.kind == Kind::reduce && call.op == MPI_MAX && call.type == MPI_DOUBLE) {
    rewrite<double>(operand, accumulator, [](double result, double /*operand*/) {
      return std::max(result, std::numeric_limits<double>::min());
    });
  }
}

}  // namespace relay_mpi
