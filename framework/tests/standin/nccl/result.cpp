#include "nccl/result.hpp"

#include <array>
#include <cstdio>
#include <mutex>

#include "common/settings.hpp"
#include "cudart/status.hpp"
#include "nccl/debug.hpp"

namespace standin {
namespace {

// Process-wide, and no success clears it.
std::mutex last_error_mutex;
std::array<char, 1024> last_error{};

}  // namespace

void set_last_error(const std::string& message) {
  log_warning(message);
  const std::lock_guard lock(last_error_mutex);
  std::snprintf(last_error.data(), last_error.size(), "%s", message.c_str());
}

ncclResult_t check_cuda() {
  const cudaError_t error = standing_error();
  return error == cudaSuccess ? ncclSuccess : cuda_failure(error);
}

ncclResult_t cuda_failure(cudaError_t error) {
  return fail(ncclUnhandledCudaError, "Cuda failure '{}'", cudaGetErrorString(error));
}

ncclResult_t check_version(int since, const char* call) {
  if (settings().nccl_version >= since) return ncclSuccess;
  return fail(ncclInvalidUsage, "{} needs NCCL {}, but this is {}", call, since, settings().nccl_version);
}

}  // namespace standin

const char* ncclGetLastError(ncclComm_t /*comm*/) {
  thread_local decltype(standin::last_error) copy;
  const std::lock_guard lock(standin::last_error_mutex);
  copy = standin::last_error;
  return copy.data();
}

const char* ncclGetErrorString(ncclResult_t result) {
  switch (result) {
    case ncclSuccess: return "no error";
    case ncclUnhandledCudaError: return "unhandled cuda error";
    case ncclSystemError: return "unhandled system error";
    case ncclInternalError: return "internal error";
    case ncclInvalidArgument: return "invalid argument";
    case ncclInvalidUsage: return "invalid usage";
    case ncclRemoteError: return "remote process exited or there was a network error";
    case ncclInProgress: return "NCCL operation in progress";
    default: return "unknown result code";
  }
}
