#include "backend/mpi/lifetime.hpp"

#include <sys/prctl.h>

#include <utility>
#include <vector>

namespace dtest {
namespace {

/// Open MPI waits for the other ranks in naps of 0.1 ms. Where ranks outnumber cores, all that waking takes
/// a third of the time from those that have yet to arrive. This lets each nap last a millisecond longer.
class LongNaps {
 public:
  LongNaps() { prctl(PR_SET_TIMERSLACK, 1'000'000UL); }
  LongNaps(const LongNaps&) = delete;
  LongNaps& operator=(const LongNaps&) = delete;
  ~LongNaps() { prctl(PR_SET_TIMERSLACK, before_); }

 private:
  unsigned long before_ = static_cast<unsigned long>(prctl(PR_GET_TIMERSLACK));
};

std::vector<MPI_Comm> retired;

}  // namespace

bool mpi_is_started() {
  int started = 0;
  MPI_Initialized(&started);
  return started != 0;
}

void start_mpi(bool thread_multiple) {
  const LongNaps naps;
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, thread_multiple ? MPI_THREAD_MULTIPLE : MPI_THREAD_FUNNELED, &provided);
}

void finish_mpi() {
  const LongNaps naps;
  MPI_Finalize();
}

void retire_comm(MPI_Comm comm) {
  if (comm != MPI_COMM_NULL) retired.push_back(comm);
}

void settle_retired_comms(bool quiet) {
  for (MPI_Comm& comm : std::exchange(retired, {})) {
    if (quiet) PMPI_Comm_free(&comm);
  }
}

}  // namespace dtest
