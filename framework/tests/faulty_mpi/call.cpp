#include "call.hpp"

#include <algorithm>
#include <initializer_list>

namespace faulty_mpi {
namespace {

Number classify(MPI_Datatype type) {
  const auto among = [type](std::initializer_list<MPI_Datatype> types) {
    return std::ranges::find(types, type) != types.end();
  };
  if (among({MPI_FLOAT, MPI_DOUBLE})) return Number::floating;
  if (among({MPI_INT8_T, MPI_INT16_T, MPI_INT32_T, MPI_INT64_T, MPI_SIGNED_CHAR, MPI_SHORT, MPI_INT, MPI_LONG,
             MPI_LONG_LONG})) {
    return Number::signed_integer;
  }
  if (among({MPI_UINT8_T, MPI_UINT16_T, MPI_UINT32_T, MPI_UINT64_T, MPI_UNSIGNED_CHAR, MPI_UNSIGNED_SHORT,
             MPI_UNSIGNED, MPI_UNSIGNED_LONG, MPI_UNSIGNED_LONG_LONG})) {
    return Number::unsigned_integer;
  }
  return Number::opaque;
}

}  // namespace

Call describe(Collective collective, int count, MPI_Datatype type, MPI_Comm comm) {
  Call call;
  call.collective = collective;
  call.comm = comm;
  PMPI_Comm_rank(comm, &call.rank);
  PMPI_Comm_size(comm, &call.ranks);
  call.type = type;
  call.number = classify(type);
  int width = 0;
  PMPI_Type_size(type, &width);
  call.width = static_cast<std::size_t>(width);
  call.count = static_cast<std::size_t>(std::max(count, 0));
  return call;
}

void take_snapshots(Call& call) {
  call.old_input.assign(call.input.begin(), call.input.end());
  call.old_output.assign(call.output.begin(), call.output.end());
  // In place, a scatter still reads a send buffer: it is the receive buffer that is left out.
  if ((call.in_place && call.collective != Collective::scatter) || call.input.empty()) {
    call.contribution = call.input;
  } else {
    call.staging = call.old_input;
    call.contribution = call.staging;
  }
}

void start_side_sum(Call& call) {
  PMPI_Iallreduce(MPI_IN_PLACE, call.side_data.data(), static_cast<int>(call.side_data.size()), MPI_DOUBLE,
                  MPI_SUM, call.comm, &call.side_request);
}

void start_side_reduction(Call& call) {
  PMPI_Iallreduce(MPI_IN_PLACE, call.side_copy.data(), static_cast<int>(call.side_copy.size() / call.width),
                  call.type, call.op, call.comm, &call.side_request);
}

}  // namespace faulty_mpi
