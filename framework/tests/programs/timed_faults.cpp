// A PMPI layer for faults that only a benchmark meets. They strike the all-reduces of TIMED_COUNT elements,
// after the first TIMED_AFTER. TIMED_FAULT is one of:
//   twice   the call takes twice as long
//   late    rank 1 comes back 20 ms late
//   lazy    it does nothing
//   hang    rank 1 never comes back
//   count   rank 0 prints "call" for each
#include <mpi.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <thread>

namespace {

const char* setting(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace

int MPI_Allreduce(const void* input, void* output, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
  using namespace std::chrono_literals;
  static const std::string_view fault = setting("TIMED_FAULT");
  static const long aim = std::strtol(setting("TIMED_COUNT"), nullptr, 10);
  static long spared = std::strtol(setting("TIMED_AFTER"), nullptr, 10);
  const bool strikes = count == aim && spared-- <= 0;
  if (strikes && fault == "lazy") return MPI_SUCCESS;
  if (strikes && fault == "twice" && input != MPI_IN_PLACE)
    PMPI_Allreduce(input, output, count, type, op, comm);
  const int result = PMPI_Allreduce(input, output, count, type, op, comm);
  if (!strikes) return result;
  int rank = 0;
  PMPI_Comm_rank(comm, &rank);
  if (fault == "count" && rank == 0) std::fputs("call\n", stderr);
  if (fault == "late" && rank == 1) std::this_thread::sleep_for(20ms);
  if (fault == "hang" && rank == 1) std::this_thread::sleep_for(1h);
  return result;
}
