#include "backend/nccl/nccl_library.hpp"

#include <dlfcn.h>

#include <algorithm>

#include <fmt/format.h>

#include "platform/cuda/cuda_runtime.hpp"
#include "util/errors.hpp"
#include "util/text.hpp"

namespace dtest {
namespace {

constexpr int oldest_version = 21800;

std::string_view last_warning() {
  const char* last = ncclGetLastError(nullptr);
  return trimmed(last == nullptr ? "" : last);
}

int loaded_version() {
  int version = 0;
  check_nccl(ncclGetVersion(&version), "ncclGetVersion");
  if (version < oldest_version)
    throw SetupError(
        fmt::format("NCCL {} is loaded, and dtest needs 2.18 or newer", nccl_version_text(version)));
  return version;
}

}  // namespace

void check_nccl(ncclResult_t result, const char* call) {
  if (result == ncclSuccess || result == ncclInProgress) return;
  // NCCL calls it an unhandled error if it is the first to meet a dead device.
  if (result == ncclUnhandledCudaError) {
    try {
      check_cuda(cudaStreamQuery(nullptr), call);
    } catch (const LibraryError&) {
      // ignored: the device lives, and NCCL's own words follow
    }
  }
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

NcclLibrary::NcclLibrary(const BackendSetup& setup)
    : version(loaded_version()), log(NcclLog::make(version, setup)) {
  const auto find = [&]<class Pointer>(Pointer& function, const char* name, int since) {
    if (version >= since) function = reinterpret_cast<Pointer>(dlsym(RTLD_DEFAULT, name));
  };
  // 2.19 has the first two as well, but refuses an unaligned buffer where there is NVLS.
  find(register_buffer, "ncclCommRegister", 22000);
  find(deregister_buffer, "ncclCommDeregister", 22000);
  find(allocate_, "ncclMemAlloc", 21900);
  find(free_, "ncclMemFree", 21900);
  find(shrink, "ncclCommShrink", 22700);
  // RCCL has always had these, and an uneven all-to-all.
  find(all_to_all, is_rccl() ? "ncclAllToAll" : "ncclAlltoAll", is_rccl() ? 0 : 22803);
  find(gather, "ncclGather", is_rccl() ? 0 : 22803);
  find(scatter, "ncclScatter", is_rccl() ? 0 : 22803);
  if (is_rccl()) find(all_to_all_v, "ncclAllToAllv", 0);
  find(init_scalable, "ncclCommInitRankScalable", 22304);
  find(register_window, "ncclCommWindowRegister", 22703);
  find(deregister_window, "ncclCommWindowDeregister", 22703);
  find(revoke, "ncclCommRevoke", 22807);
  find(put_signal, "ncclPutSignal", 22902);
  find(signal, "ncclSignal", 22902);
  find(wait_signal, "ncclWaitSignal", 22902);
  find(id_for_growing, "ncclCommGetUniqueId", 22902);
  find(grow, "ncclCommGrow", 22902);
  find(suspend, "ncclCommSuspend", 22907);
  find(resume, "ncclCommResume", 22907);
  find(memory_stats, "ncclCommMemStats", 22907);
  find(all_reduce_config, "ncclAllReduceConfig", 23102);
  find(broadcast_config, "ncclBroadcastConfig", 23102);
  find(reduce_config, "ncclReduceConfig", 23102);
  find(all_gather_config, "ncclAllGatherConfig", 23102);
  find(reduce_scatter_config, "ncclReduceScatterConfig", 23102);
  find(all_to_all_config, "ncclAlltoAllConfig", 23102);
  find(gather_config, "ncclGatherConfig", 23102);
  find(scatter_config, "ncclScatterConfig", 23102);
}

void NcclLibrary::prepare() {
  log.start();
  static_cast<void>(log.take_offers());  // They belong to earlier communicators.
  // The first barrier may be in a capture or a queue, where allocating would fail or wait.
  if (barrier_byte_) return;
  void* memory = nullptr;
  check_cuda(cudaMalloc(&memory, 1), "cudaMalloc");
  barrier_byte_.reset(memory);
}

void NcclLibrary::check_operation(ncclResult_t result, const char* call) const {
  // The code depends on the version, and on whether the variable is still set. So do the words around these.
  if (refusal != Refusal::error && (result == ncclInvalidUsage || result == ncclInternalError) &&
      last_warning().find("algorithm/protocol") != std::string_view::npos) {
    throw Unsupported("NCCL cannot make the call with this algorithm and protocol on this hardware",
                      refusal == Refusal::skips_collective);
  }
  if (result == ncclInvalidArgument || result == ncclInvalidUsage) {
    for (const char* lack : {"host RMA is not supported", "RMA requires CUDA driver"}) {
      if (is_one_sided && last_warning().find(lack) != std::string_view::npos)
        throw Unsupported(fmt::format("NCCL has no one-sided calls here: {}", last_warning()), true);
    }
  }
  check_nccl(result, call);
}

Observations NcclLibrary::observe() {
  Observations seen = log.take();
  // A line does not name its communicator.
  const bool has_started_copy_engines = log.take_copy_engine_start();
  if (callers.size() == 1) {
    Shown& shown = **callers.begin();
    shown.ll128 |=
        std::ranges::any_of(seen.calls, [](const auto& call) { return call.path.protocol == "LL128"; });
    // NCCL 2.28 starts them for the first call that it gives them, and decides alike for all calls on
    // windows.
    shown.copy_engines |= has_started_copy_engines;
    if (shown.copy_engines) seen.calls.insert(seen.calls.end(), unnamed_copies.begin(), unnamed_copies.end());
  }
  unnamed_copies.clear();
  callers.clear();
  return seen;
}

Memory NcclLibrary::allocate(std::size_t bytes) {
  if (allocate_ == nullptr) return {};
  // NVLS takes a registered range only in whole pages.
  constexpr std::size_t page = std::size_t{2} << 20;
  bytes = std::max<std::size_t>((bytes + page - 1) / page, 1) * page;
  void* memory = nullptr;
  check_nccl(allocate_(&memory, bytes), "ncclMemAlloc");
  const std::shared_ptr<void> owner{memory, free_};
  std::erase_if(blocks_, [](const auto& block) { return block.first.expired(); });
  blocks_.emplace_back(owner, std::span{static_cast<std::byte*>(memory), bytes});
  return Memory{owner};
}

std::span<std::byte> NcclLibrary::block_of(View buffer) const {
  auto* const start = static_cast<std::byte*>(buffer.data);
  for (const auto& [owner, block] : blocks_) {
    if (!owner.expired() && start >= block.data() && start < block.data() + block.size()) return block;
  }
  return {start, buffer.bytes()};
}

}  // namespace dtest
