#pragma once

#include <fmt/core.h>
#include <nccl.h>

#include <string>
#include <utility>

namespace standin {

void set_last_error(const std::string& message);

/// Keeps the message for ncclGetLastError, and passes the result on.
template <class... Args>
ncclResult_t fail(ncclResult_t result, fmt::format_string<Args...> format, Args&&... args) {
  set_last_error(fmt::format(format, std::forward<Args>(args)...));
  return result;
}

inline bool is_error(ncclResult_t result) { return result != ncclSuccess && result != ncclInProgress; }

/// ncclUnhandledCudaError if CUDA is unusable.
ncclResult_t check_cuda();
ncclResult_t cuda_failure(cudaError_t error);

/// ncclInvalidUsage for a call that the version being imitated does not have.
ncclResult_t check_version(int since, const char* call);

}  // namespace standin
