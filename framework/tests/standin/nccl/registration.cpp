// Buffer registration keeps accounts, and changes nothing in how data moves.

#include "cudart/memory.hpp"
#include "nccl/communicator.hpp"
#include "nccl/environment.hpp"
#include "nccl/result.hpp"

namespace standin {
namespace {

ncclResult_t check_call(ncclComm_t comm, const char* call) {
  if (const ncclResult_t result = check_version(21900, call); result != ncclSuccess) return result;
  return comm == nullptr ? fail(ncclInvalidArgument, "{}: the communicator is null", call) : ncclSuccess;
}

}  // namespace
}  // namespace standin

using namespace standin;

ncclResult_t ncclCommRegister(ncclComm_t comm, void* buffer, size_t size, void** handle) {
  if (const ncclResult_t result = check_call(comm, "ncclCommRegister"); result != ncclSuccess) return result;
  if (handle == nullptr) misuse("ncclCommRegister: the pointer for the handle is null");
  if (const Location place = locate(buffer);
      size != 0 && (place.space == Space::pageable || place.available < size)) {
    misuse("ncclCommRegister: {} bytes at {} are not within an allocation", size, buffer);
  }
  auto& registrations = communicators().at(comm)->registrations;
  static const bool enabled = nccl_variable("NCCL_LOCAL_REGISTER", 1) != 0;
  *handle = enabled ? &registrations.emplace_back(buffer) : nullptr;
  return ncclSuccess;
}

ncclResult_t ncclCommDeregister(ncclComm_t comm, void* handle) {
  if (const ncclResult_t result = check_call(comm, "ncclCommDeregister"); result != ncclSuccess)
    return result;
  const auto removed =
      communicators().at(comm)->registrations.remove_if([&](void*& entry) { return &entry == handle; });
  if (removed == 1 || handle == nullptr) return ncclSuccess;
  return fail(ncclInvalidUsage, "ncclCommDeregister: the handle is not registered with this communicator");
}
