#include "backend/mpi/inflow.hpp"

#include <dlfcn.h>
#include <mpi.h>

#include <atomic>
#include <chrono>
#include <tuple>

#include <boost/preprocessor/arithmetic/inc.hpp>
#include <boost/preprocessor/repetition/enum.hpp>
#include <boost/preprocessor/repetition/enum_params.hpp>

namespace dtest::inflow {
namespace {

std::atomic<bool> this_case = false;
std::atomic<bool> any_case = false;
std::atomic<bool> has_begun = false;
thread_local int own_calls = 0;

using Clock = std::chrono::steady_clock;
std::atomic<Clock::time_point> last_poll{};

template <class... Parameters>
std::tuple<Parameters...> parameters_of(int (*)(Parameters...));

/// The definition that this file hides: the library's, or that of a tool in LD_PRELOAD.
template <class Function>
Function* hidden(const char* name, Function* profiling_name) {
  void* const found = dlsym(RTLD_NEXT, name);
  return found == nullptr ? profiling_name : reinterpret_cast<Function*>(found);
}

void note_call() {
  if (own_calls == 0 && has_begun) note();
}

void note_poll() {
  if (own_calls == 0) last_poll = Clock::now();
}

}  // namespace

void begin_case() {
  last_poll = Clock::time_point{};
  has_begun = true;
  this_case = false;
}

void note() {
  if (!this_case) this_case = any_case = true;
}

bool in_this_case() { return this_case; }
bool in_any_case() { return any_case; }
bool is_polling() { return Clock::now() - last_poll.load() < std::chrono::milliseconds(1500); }

OwnCalls::OwnCalls() { ++own_calls; }
OwnCalls::~OwnCalls() { --own_calls; }

}  // namespace dtest::inflow

#define DTEST_PARAMETER(unused, index, name) \
  std::tuple_element_t<index, decltype(dtest::inflow::parameters_of(PMPI_##name))> argument##index

// Weak, so that a program can have wrappers of its own.
#define DTEST_WRAP(name, count, action)                                                  \
  extern "C" [[gnu::weak]] int MPI_##name(BOOST_PP_ENUM(count, DTEST_PARAMETER, name)) { \
    static const auto next = dtest::inflow::hidden("MPI_" #name, PMPI_##name);           \
    dtest::inflow::action();                                                             \
    return next(BOOST_PP_ENUM_PARAMS(count, argument));                                  \
  }

#define DTEST_WATCH(name, count) DTEST_WRAP(name, count, note_call)
#define DTEST_WATCH_BOTH(blocking, nonblocking, count) \
  DTEST_WATCH(blocking, count)                         \
  DTEST_WATCH(nonblocking, BOOST_PP_INC(count))

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
DTEST_WATCH(Recv, 7)
DTEST_WATCH(Irecv, 7)
DTEST_WATCH(Mrecv, 5)
DTEST_WATCH(Imrecv, 5)
DTEST_WATCH(Sendrecv, 12)
DTEST_WATCH(Sendrecv_replace, 9)
DTEST_WATCH(Probe, 4)
DTEST_WATCH(Mprobe, 5)
DTEST_WATCH(Comm_split, 4)
DTEST_WATCH(Start, 1)
DTEST_WATCH(Startall, 2)
DTEST_WATCH(Win_create, 6)
DTEST_WATCH(Win_create_dynamic, 3)
DTEST_WATCH(Win_allocate, 6)
DTEST_WATCH(Win_allocate_shared, 6)
DTEST_WATCH(File_open, 5)
DTEST_WATCH_BOTH(Bcast, Ibcast, 5)
DTEST_WATCH_BOTH(Reduce, Ireduce, 7)
DTEST_WATCH_BOTH(Allreduce, Iallreduce, 6)
DTEST_WATCH_BOTH(Gather, Igather, 8)
DTEST_WATCH_BOTH(Gatherv, Igatherv, 9)
DTEST_WATCH_BOTH(Scatter, Iscatter, 8)
DTEST_WATCH_BOTH(Scatterv, Iscatterv, 9)
DTEST_WATCH_BOTH(Allgather, Iallgather, 7)
DTEST_WATCH_BOTH(Allgatherv, Iallgatherv, 8)
DTEST_WATCH_BOTH(Alltoall, Ialltoall, 7)
DTEST_WATCH_BOTH(Alltoallv, Ialltoallv, 9)
DTEST_WATCH_BOTH(Alltoallw, Ialltoallw, 9)
DTEST_WATCH_BOTH(Reduce_scatter, Ireduce_scatter, 6)
DTEST_WATCH_BOTH(Reduce_scatter_block, Ireduce_scatter_block, 6)
DTEST_WATCH_BOTH(Scan, Iscan, 6)
DTEST_WATCH_BOTH(Exscan, Iexscan, 6)
DTEST_WATCH_BOTH(Neighbor_allgather, Ineighbor_allgather, 7)
DTEST_WATCH_BOTH(Neighbor_allgatherv, Ineighbor_allgatherv, 8)
DTEST_WATCH_BOTH(Neighbor_alltoall, Ineighbor_alltoall, 7)
DTEST_WATCH_BOTH(Neighbor_alltoallv, Ineighbor_alltoallv, 9)
DTEST_WATCH_BOTH(Neighbor_alltoallw, Ineighbor_alltoallw, 9)
DTEST_WRAP(Test, 3, note_poll)
DTEST_WRAP(Testall, 4, note_poll)
DTEST_WRAP(Testany, 5, note_poll)
DTEST_WRAP(Testsome, 5, note_poll)
DTEST_WRAP(Iprobe, 5, note_poll)
DTEST_WRAP(Improbe, 6, note_poll)
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
