#include "nccl/group_thread.hpp"

#include <csignal>

#include "nccl/environment.hpp"

namespace standin {
namespace {

thread_local const auto unjoined_operations = std::make_shared<std::atomic<bool>>(false);
thread_local bool last_group_was_nonblocking = false;

}  // namespace

void note_nonblocking_call(Communicator& comm, bool has_operations, bool connects) {
  // Before 2.23, operations that connect nothing are launched on the calling thread.
  if (nccl_from(22602) || (has_operations && !connects && !nccl_from(22300))) return;
  if (!nccl_from(21803)) last_group_was_nonblocking = true;
  if (!nccl_from(21900)) return;
  comm.unjoined = unjoined_operations;
  if (has_operations) *unjoined_operations = true;
}

void crash_if_unjoined() {
  if (!*unjoined_operations) return;
  complain(
      "NCCL 2.19 to 2.25 crash here: after a non-blocking operation, call ncclCommCount on its communicator");
  std::raise(SIGSEGV);
}

void forget_nonblocking_group() { last_group_was_nonblocking = false; }

bool remembers_nonblocking_group() { return last_group_was_nonblocking; }

}  // namespace standin
