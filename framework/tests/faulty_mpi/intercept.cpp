// Wraps MPI's collectives in the fault that FAULTY_MPI names.

#include <fmt/core.h>
#include <mpi.h>

#include <cstdlib>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include "call.hpp"
#include "fault.hpp"

namespace faulty_mpi {
namespace {

/// Set while MPI starts, and constant from then on.
std::optional<Fault> chosen;

void choose_fault() {
  const char* name = std::getenv("FAULTY_MPI");
  if (name == nullptr || std::string_view{name} == "none") return;
  for (const Fault& fault : all_faults()) {
    if (fault.name == name) chosen = fault;
  }
  if (!chosen) refuse(fmt::format("unknown kind FAULTY_MPI='{}'; faulty_mpi_kinds lists the kinds", name));
}

/// Starts the fault on this call. Gives null if it does not strike.
std::unique_ptr<Call> strike(const Call& described) {
  if (!chosen || chosen->collective != described.collective) return nullptr;
  if (described.count == 0 && !chosen->strikes_empty_calls) return nullptr;
  if (!chosen->when(described)) return nullptr;
  auto call = std::make_unique<Call>(described);
  take_snapshots(*call);
  chosen->before(*call);
  return call;
}

const void* send_buffer(const Call& call) { return call.in_place ? MPI_IN_PLACE : call.contribution.data(); }

void finish(Call& call) {
  PMPI_Wait(&call.side_request, MPI_STATUS_IGNORE);
  chosen->after(call);
}

/// The struck non-blocking calls that are not complete yet.
class Pending {
 public:
  void add(MPI_Request request, std::unique_ptr<Call> call) {
    // Calls that are complete from the start may all share one handle, which could not be a key.
    int complete = 0;
    PMPI_Request_get_status(request, &complete, MPI_STATUS_IGNORE);
    if (complete != 0) return finish(*call);
    const std::scoped_lock lock{mutex_};
    calls_[request] = std::move(call);
  }

  /// Runs `complete`, an MPI call that nulls the requests that it completes, and finishes their faults.
  template <class Complete>
  int watch(MPI_Request* requests, int count, Complete complete) {
    if (count <= 0 || empty()) return complete();
    const std::vector<MPI_Request> before(requests, requests + count);
    const int error = complete();
    for (std::size_t i = 0; i < before.size(); ++i) {
      if (requests[i] != MPI_REQUEST_NULL) continue;
      if (const auto call = take(before[i])) finish(*call);
    }
    return error;
  }

 private:
  bool empty() {
    const std::scoped_lock lock{mutex_};
    return calls_.empty();
  }

  std::unique_ptr<Call> take(MPI_Request request) {
    const std::scoped_lock lock{mutex_};
    auto node = calls_.extract(request);
    return node ? std::move(node.mapped()) : nullptr;
  }

  std::mutex mutex_;
  std::map<MPI_Request, std::unique_ptr<Call>> calls_;
};

/// Never destroyed: MPI may still be reading the staging buffer of an abandoned call.
Pending& pending() {
  static auto* const instance = new Pending;
  return *instance;
}

}  // namespace
}  // namespace faulty_mpi

using namespace faulty_mpi;

extern "C" {

int MPI_Init(int* argc, char*** argv) {
  const int error = PMPI_Init(argc, argv);
  choose_fault();
  return error;
}

int MPI_Init_thread(int* argc, char*** argv, int required, int* provided) {
  const int error = PMPI_Init_thread(argc, argv, required, provided);
  choose_fault();
  return error;
}

int MPI_Allreduce(const void* send, void* receive, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
  const auto call = strike(describe_all_reduce(send, receive, count, type, op, comm, /*blocking=*/true));
  const int error = PMPI_Allreduce(call ? send_buffer(*call) : send, receive, count, type, op, comm);
  if (call && error == MPI_SUCCESS) finish(*call);
  return error;
}

int MPI_Iallreduce(const void* send, void* receive, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm,
                   MPI_Request* request) {
  auto call = strike(describe_all_reduce(send, receive, count, type, op, comm, /*blocking=*/false));
  const int error =
      PMPI_Iallreduce(call ? send_buffer(*call) : send, receive, count, type, op, comm, request);
  if (call && error == MPI_SUCCESS) pending().add(*request, std::move(call));
  return error;
}

int MPI_Test(MPI_Request* request, int* flag, MPI_Status* status) {
  return pending().watch(request, 1, [&] { return PMPI_Test(request, flag, status); });
}

int MPI_Wait(MPI_Request* request, MPI_Status* status) {
  return pending().watch(request, 1, [&] { return PMPI_Wait(request, status); });
}

int MPI_Testall(int count, MPI_Request* requests, int* flag, MPI_Status* statuses) {
  return pending().watch(requests, count, [&] { return PMPI_Testall(count, requests, flag, statuses); });
}

int MPI_Waitall(int count, MPI_Request* requests, MPI_Status* statuses) {
  return pending().watch(requests, count, [&] { return PMPI_Waitall(count, requests, statuses); });
}

}  // extern "C"
