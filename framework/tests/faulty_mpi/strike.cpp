#include "strike.hpp"

#include <fmt/core.h>

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "aim.hpp"
#include "aimed_faults.hpp"
#include "fault.hpp"
#include "protocol_faults.hpp"
#include "slowness.hpp"

namespace faulty_mpi {
namespace {

/// Set while MPI starts, and constant from then on.
std::optional<Fault> chosen;

/// Starts the fault on this call. Gives null if it does not strike.
std::unique_ptr<Call> strike(Call described) {
  if (!chosen || chosen->collective.value_or(described.collective) != described.collective) return nullptr;
  if (described.count == 0 && !chosen->strikes_empty_calls) return nullptr;
  if (!chosen->when(described)) return nullptr;
  auto call = std::make_unique<Call>(std::move(described));
  take_snapshots(*call);
  chosen->before(*call);
  return call;
}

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

  int watch(MPI_Request* requests, int count, const std::function<int()>& complete) {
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

void choose_fault() {
  const std::string_view name = setting("FAULTY_MPI");
  if (choose_slowness(name)) return;
  if (name.empty() || name == "none" || choose_protocol_fault(name)) return;
  chosen = aimed_fault(name);
  for (const auto& table : {all_faults(), job_faults()}) {
    for (const Fault& fault : table) {
      if (fault.name == name) chosen = fault;
    }
  }
  if (!chosen)
    refuse(fmt::format("unknown kind FAULTY_MPI='{}'; faulty_mpi/README.md lists the kinds", name));
}

int run(Call described, const void* send, MPI_Request* request, const std::function<int(const void*)>& real) {
  described.blocking = request == nullptr;
  if (is_slowed(described)) return run_slowly(described, [&] { return real(send); });
  auto call = strike(std::move(described));
  const int error = real(call && !call->staging.empty() ? call->staging.data() : send);
  if (!call || error != MPI_SUCCESS) return error;
  if (request == nullptr) {
    finish(*call);
  } else {
    pending().add(*request, std::move(call));
  }
  return error;
}

int watch(MPI_Request* requests, int count, const std::function<int()>& complete) {
  release_held_message();
  return pending().watch(requests, count, complete);
}

}  // namespace faulty_mpi
