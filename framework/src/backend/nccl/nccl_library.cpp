#include "backend/nccl/nccl_library.hpp"

#include <dlfcn.h>

#include <fmt/format.h>

#include "core/errors.hpp"
#include "core/text.hpp"
#include "platform/cuda/cuda_runtime.hpp"

namespace dtest {
namespace {

constexpr int oldest_version = 21800;

std::string_view last_warning() {
  const char* last = ncclGetLastError(nullptr);
  return trimmed(last == nullptr ? "" : last);
}

}  // namespace

void check_nccl(ncclResult_t result, const char* call) {
  if (result == ncclSuccess || result == ncclInProgress) return;
  const std::string_view detail = last_warning();
  throw LibraryError(
      fmt::format("{} failed with NCCL error {}: {}{}{}", call, static_cast<int>(result),
                  ncclGetErrorString(result), detail.empty() ? "" : "\nNCCL's last warning: ", detail),
      result);
}

std::string nccl_version_text(int version) {
  // Up to 2.8 the code had one digit less.
  const int major = version < 10000 ? 1000 : 10000;
  return fmt::format("{}.{}.{}", version / major, version % major / 100, version % 100);
}

NcclLibrary::NcclLibrary() {
  check_nccl(ncclGetVersion(&version), "ncclGetVersion");
  if (version < oldest_version)
    throw UsageError(
        fmt::format("NCCL {} is loaded, and dtest needs 2.18 or newer", nccl_version_text(version)));
  const auto find = [&]<class Function>(Function& function, const char* name, int since) {
    if (version >= since) function = reinterpret_cast<Function>(dlsym(RTLD_DEFAULT, name));
  };
  find(register_buffer, "ncclCommRegister", 21900);
  find(deregister_buffer, "ncclCommDeregister", 21900);
  find(shrink, "ncclCommShrink", 22700);
  find(all_to_all, "ncclAlltoAll", 22803);
  find(gather, "ncclGather", 22803);
  find(scatter, "ncclScatter", 22803);
}

void NcclLibrary::check_operation(ncclResult_t result, const char* call) const {
  // The code depends on the version, and on whether the variable is still set.
  if (forced && (result == ncclInvalidUsage || result == ncclInternalError) &&
      last_warning().find("no algorithm/protocol available") != std::string_view::npos) {
    throw Unsupported("NCCL cannot make the call with this algorithm and protocol on this hardware");
  }
  check_nccl(result, call);
}

void* NcclLibrary::barrier_byte() {
  if (!barrier_byte_) {
    void* memory = nullptr;
    check_cuda(cudaMalloc(&memory, 1), "cudaMalloc");
    barrier_byte_.reset(memory);
  }
  return barrier_byte_.get();
}

}  // namespace dtest
