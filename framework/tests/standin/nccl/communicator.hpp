#pragma once

#include <nccl.h>

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "common/handles.hpp"
#include "cudart/engine.hpp"
#include "nccl/fabric.hpp"

namespace standin {

/// The rest of a call that has been started. Does not wait; gives ncclInProgress until it is over.
using Completion = std::function<ncclResult_t()>;

struct PreMulSum {
  ncclDataType_t type;
  std::uint64_t host_scalar = 0;
  const void* device_scalar = nullptr;  ///< If set, read when the collective runs.
};

class Communicator {
 public:
  Communicator(int own_rank, int ranks, int own_device, bool is_blocking)
      : rank(own_rank), size(ranks), device(own_device), blocking(is_blocking) {}

  /// Keeps the communicator busy, and the stream (if any) claimed, until a poll sees the completion end.
  void add_pending(Completion completion, const StreamPtr& stream);

  /// The state as ncclCommGetAsyncError reports it.
  ncclResult_t poll();

  /// Refuses a call while the communicator is busy or failed. Only polling ends a busy state.
  ncclResult_t check_ready(const char* call);

  /// The first error stays for good.
  void set_error(ncclResult_t error);

  /// Makes pending calls and running collectives give up.
  void abort();
  [[nodiscard]] bool aborted() const { return aborted_; }

  /// A communicator's collectives run in the order of their launch, whatever their streams.
  void launch(const StreamPtr& stream, Step step);
  Ticket last_launch();

  const int rank;
  const int size;
  const int device;
  const bool blocking;

  // Set when initialisation completes.
  std::unique_ptr<Fabric> fabric;
  int least_compute_capability = 0;

  // NCCL allows one calling thread at a time, so these need no lock.
  std::map<ncclRedOp_t, PreMulSum> user_ops;
  bool finalized = false;

 private:
  std::atomic<ncclResult_t> error_ = ncclSuccess;
  std::atomic<bool> aborted_ = false;

  std::mutex mutex_;
  std::vector<Completion> pending_;
  std::vector<StreamClaim> claims_;
  bool polled_ = false;
  Ticket last_launch_;
};

using CommunicatorPtr = std::shared_ptr<Communicator>;

Handles<ncclComm_t, Communicator>& communicators();

}  // namespace standin
