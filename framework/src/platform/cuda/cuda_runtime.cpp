#include "platform/cuda/cuda_runtime.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include <fmt/format.h>

#include "oracle/packs.hpp"
#include "platform/cuda/launch.hpp"
#include "util/errors.hpp"

namespace dtest {
namespace {

/// Copies go through pinned memory, as a pageable copy can block behind a stuck collective.
constexpr std::size_t staging_bytes = std::size_t{1} << 20;
constexpr unsigned block_threads = 256;
constexpr unsigned blocks_per_multiprocessor = 8;

/// By number, as older headers lack some of the names.
constexpr std::array sticky_errors{214, 226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911};

/// What a refused launch leaves behind. Too much shared memory is only an invalid value.
constexpr std::array launch_errors{cudaErrorInvalidValue,
                                   cudaErrorInvalidConfiguration,
                                   cudaErrorInvalidDeviceFunction,
                                   cudaErrorNoKernelImageForDevice,
                                   cudaErrorInvalidPtx,
                                   cudaErrorUnsupportedPtxVersion,
                                   cudaErrorJitCompilerNotFound,
                                   cudaErrorInvalidResourceHandle,
                                   cudaErrorLaunchOutOfResources,
                                   cudaErrorCooperativeLaunchTooLarge};

std::string describe(cudaError_t result, const char* call) {
  std::string function = call;
  if (function.starts_with("cuda")) function.replace(0, 4, gpu_vendor.platform);
  return fmt::format("{} failed with {} error {}: {}", function, gpu_vendor.runtime, static_cast<int>(result),
                     cudaGetErrorString(result));
}

std::string version_text(int version) { return fmt::format("{}.{}", version / 1000, version % 1000 / 10); }

std::string uuid_text(const cudaUUID_t& uuid) {
  std::string text = "GPU";
  for (int i = 0; i < 16; ++i) {
    if (i == 0 || i == 4 || i == 6 || i == 8 || i == 10) text += '-';
    text += fmt::format("{:02x}", static_cast<unsigned char>(uuid.bytes[i]));
  }
  return text;
}

cudaDeviceProp native_properties(int device) {
  cudaDeviceProp properties{};
  check_cuda(cudaGetDeviceProperties(&properties, device), "cudaGetDeviceProperties");
  return properties;
}

cuda::Kernels kernels_for(const oracle::Job& job) {
  return oracle::can_pack(job) ? cuda::pack_kernels() : cuda::general_kernels();
}

void* allocate_on(int device, std::size_t bytes) {
  int previous = 0;
  check_cuda(cudaGetDevice(&previous), "cudaGetDevice");
  check_cuda(cudaSetDevice(device), "cudaSetDevice");
  void* block = nullptr;
  const cudaError_t result = cudaMalloc(&block, bytes);
  check_cuda(cudaSetDevice(previous), "cudaSetDevice");
  if (result == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    return nullptr;
  }
  check_cuda(result, "cudaMalloc");
  return block;
}

}  // namespace

void check_cuda(cudaError_t result, const char* call) {
  if (result == cudaSuccess) return;
  if (std::ranges::count(sticky_errors, static_cast<int>(result)) > 0)
    throw DeviceLost(describe(result, call));
  cudaGetLastError();  // or the test's own next check would find it
  throw LibraryError(describe(result, call), result);
}

CudaRuntime::CudaRuntime() {
  int count = 0;
  probe_ = cudaGetDeviceCount(&count);
  if (probe_ == cudaSuccess && count == 0) probe_ = cudaErrorNoDevice;
  if (probe_ == cudaSuccess) device_count_ = count;
}

Runtime::Unavailable CudaRuntime::why_unavailable() const {
  if (probe_ == cudaSuccess) return {};
  const bool no_driver = probe_ == cudaErrorInsufficientDriver || probe_ == cudaErrorStubLibrary;
  std::string cause = describe(probe_, "cudaGetDeviceCount");
  if (no_driver)
    cause += fmt::format(" (no {} driver, or one too old for {} {})", gpu_vendor.company, gpu_vendor.runtime,
                         version_text(CUDART_VERSION));
  if (const char* visible = std::getenv(gpu_vendor.visibility_variable)) {
    cause += fmt::format(" ({} is '{}')", gpu_vendor.visibility_variable, visible);
  }
  return {cause, no_driver || probe_ == cudaErrorNoDevice};
}

std::map<std::string, std::string> CudaRuntime::versions() const {
  int runtime = 0;
  int driver = 0;
  check_cuda(cudaRuntimeGetVersion(&runtime), "cudaRuntimeGetVersion");
  check_cuda(cudaDriverGetVersion(&driver), "cudaDriverGetVersion");
  return {{fmt::format("{}_runtime", name()), version_text(runtime)},
          {fmt::format("{}_driver", name()), version_text(driver)}};
}

DeviceProperties CudaRuntime::properties(int device) const {
  const cudaDeviceProp native = native_properties(device);
  std::array<char, 32> bus_id{};
  check_cuda(cudaDeviceGetPCIBusId(bus_id.data(), bus_id.size(), device), "cudaDeviceGetPCIBusId");
  return {native.name, uuid_text(native.uuid), bus_id.data(), native.totalGlobalMem,
          10 * native.major + native.minor};
}

int CudaRuntime::current_device() const {
  int device = 0;
  check_cuda(cudaGetDevice(&device), "cudaGetDevice");
  return device;
}

void CudaRuntime::select_device(int device) { check_cuda(cudaSetDevice(device), "cudaSetDevice"); }

void CudaRuntime::synchronize() { check_cuda(cudaDeviceSynchronize(), "cudaDeviceSynchronize"); }

void CudaRuntime::settle() {
  select_device(device_);
  synchronize();
  // A launch returns nothing and no wait reports it, so a kernel that checks results would pass unrun.
  if (const cudaError_t unread = cudaGetLastError(); std::ranges::count(launch_errors, unread) > 0) {
    throw Error(describe(unread, "a kernel launch or another CUDA call of this test") +
                "\nIf that is expected, read the error with cudaGetLastError().");
  }
}

void CudaRuntime::bind(int device, int neighbours) {
  neighbours_ = neighbours;
  select_device(device);
  device_ = device;
  most_blocks_ =
      static_cast<unsigned>(native_properties(device).multiProcessorCount) * blocks_per_multiprocessor;

  native_stream(0);
  for (Owner<cudaEvent_t>* owner : {&mark_, &order_, &start_event_, &stop_event_}) {
    const bool timed = owner == &start_event_ || owner == &stop_event_;
    cudaEvent_t event = nullptr;
    check_cuda(cudaEventCreateWithFlags(&event, timed ? cudaEventDefault : cudaEventDisableTiming),
               "cudaEventCreateWithFlags");
    owner->reset(event);
  }
  void* memory = nullptr;
  check_cuda(cudaMallocHost(&memory, staging_bytes), "cudaMallocHost");
  staging_.reset(memory);
  check_cuda(cudaMallocHost(&memory, staging_bytes), "cudaMallocHost");
  poison_.reset(memory);
  std::fill_n(static_cast<std::uint16_t*>(memory), staging_bytes / 2, poison);
  cudaStream_t apart = nullptr;
  check_cuda(cudaStreamCreateWithFlags(&apart, cudaStreamNonBlocking), "cudaStreamCreateWithFlags");
  poison_stream_.reset(apart);
  check_cuda(cudaMalloc(&memory, sizeof(oracle::Summary)), "cudaMalloc");
  summary_.reset(memory);

  // Loading a kernel at its first launch would wait for whatever the device is running then.
  for (const cuda::Kernels kernels : {cuda::general_kernels(), cuda::pack_kernels()}) {
    for (const void* kernel : {kernels.fill, kernels.verify}) {
      cudaFuncAttributes attributes{};
      check_cuda(cudaFuncGetAttributes(&attributes, kernel),
                 "loading dtest's kernels (cudaFuncGetAttributes)");
    }
  }
  use_allocator([device](std::size_t bytes) { return allocate_on(device, bytes); },
                [](void* block) { cudaFree(block); });
}

std::size_t CudaRuntime::available_memory() const {
  const int previous = current_device();
  std::size_t free = 0;
  std::size_t total = 0;
  check_cuda(cudaSetDevice(device_), "cudaSetDevice");
  check_cuda(cudaMemGetInfo(&free, &total), "cudaMemGetInfo");
  check_cuda(cudaSetDevice(previous), "cudaSetDevice");
  return free / sharers_ + memory_stats().cached;
}

Runtime::Shared CudaRuntime::allocate_shared(std::size_t bytes) {
  const DeviceGuard guard{*this, device_};
  // A handle stands for whole pages, so a smaller block would share its neighbours too.
  constexpr std::size_t page = std::size_t{2} << 20;
  Memory memory = pool().allocate((bytes + page - 1) / page * page);
  check_cuda(cudaMemsetAsync(memory.data(), 0, bytes, own_stream()), "cudaMemsetAsync");
  wait();
  cudaIpcMemHandle_t handle{};
  check_cuda(cudaIpcGetMemHandle(&handle, memory.data()), "cudaIpcGetMemHandle");
  return {std::move(memory), {reinterpret_cast<const char*>(&handle), sizeof handle}};
}

Memory CudaRuntime::map_shared(const std::string& handle, std::size_t /*bytes*/) {
  const DeviceGuard guard{*this, device_};
  cudaIpcMemHandle_t native{};
  handle.copy(reinterpret_cast<char*>(&native), sizeof native);
  void* block = nullptr;
  check_cuda(cudaIpcOpenMemHandle(&block, native, cudaIpcMemLazyEnablePeerAccess), "cudaIpcOpenMemHandle");
  return Memory{{block, cudaIpcCloseMemHandle}};
}

void CudaRuntime::fill_with_poison(void* block, std::size_t bytes) {
  const DeviceGuard guard{*this, device_};
  for (std::size_t done = 0; done < bytes; done += staging_bytes) {
    check_cuda(
        cudaMemcpyAsync(static_cast<std::byte*>(block) + done, poison_.get(),
                        std::min(staging_bytes, bytes - done), cudaMemcpyHostToDevice, poison_stream_.get()),
        "cudaMemcpyAsync");
  }
  check_cuda(cudaStreamSynchronize(poison_stream_.get()), "cudaStreamSynchronize");
}

void CudaRuntime::copy_to_device(void* device, const void* host, std::size_t bytes) {
  const DeviceGuard guard{*this, device_};
  for (std::size_t done = 0; done < bytes; done += staging_bytes) {
    const std::size_t part = std::min(staging_bytes, bytes - done);
    std::memcpy(staging_.get(), static_cast<const std::byte*>(host) + done, part);
    check_cuda(cudaMemcpyAsync(static_cast<std::byte*>(device) + done, staging_.get(), part,
                               cudaMemcpyHostToDevice, own_stream()),
               "cudaMemcpyAsync");
    wait();
  }
}

void CudaRuntime::copy_to_host(void* host, const void* device, std::size_t bytes) {
  const DeviceGuard guard{*this, device_};
  for (std::size_t done = 0; done < bytes; done += staging_bytes) {
    const std::size_t part = std::min(staging_bytes, bytes - done);
    check_cuda(cudaMemcpyAsync(staging_.get(), static_cast<const std::byte*>(device) + done, part,
                               cudaMemcpyDeviceToHost, own_stream()),
               "cudaMemcpyAsync");
    wait();
    std::memcpy(static_cast<std::byte*>(host) + done, staging_.get(), part);
  }
}

/// A kernel reads only as many arguments as it has.
void CudaRuntime::launch(const void* kernel, oracle::Job job, void* summary) {
  const auto blocks = static_cast<unsigned>(std::min<u64>(job.elements() / block_threads + 1, most_blocks_));
  std::array<void*, 2> arguments{&job, &summary};
  check_cuda(cudaLaunchKernel(kernel, dim3{blocks}, dim3{block_threads}, arguments.data(), 0, own_stream()),
             "cudaLaunchKernel");
}

void CudaRuntime::queue_fill(const oracle::Job& job) {
  const DeviceGuard guard{*this, device_};
  launch(kernels_for(job).fill, job, nullptr);
}

void CudaRuntime::fill(const oracle::Job& job) {
  const DeviceGuard guard{*this, device_};
  queue_fill(job);
  wait();
}

oracle::Summary CudaRuntime::verify(const oracle::Job& job) {
  const DeviceGuard guard{*this, device_};
  oracle::Summary summary;
  check_cuda(cudaMemsetAsync(summary_.get(), 0, sizeof summary, own_stream()), "cudaMemsetAsync");
  launch(kernels_for(job).verify, job, summary_.get());
  copy_to_host(&summary, summary_.get(), sizeof summary);
  if (summary.checked != job.elements()) {
    throw Error(fmt::format("the device checked {} of {} elements: its kernel did not run to the end",
                            summary.checked, job.elements()));
  }
  return summary;
}

void add_cuda_platform(std::vector<PlatformEntry>& platforms) {
  platforms.push_back({std::string{gpu_vendor.platform}, [] { return std::make_unique<CudaRuntime>(); }});
  monitor::cupti::install();
  monitor::nvtx::install();
}

}  // namespace dtest
