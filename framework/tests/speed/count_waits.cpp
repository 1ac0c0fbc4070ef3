// Preloaded in front of the CUDA runtime, it counts how often the host waits for work that it has queued.
#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include <atomic>
#include <cstdio>

namespace {

struct Waits {
  std::atomic<bool> queued = false;
  std::atomic<long> for_stream = 0;
  std::atomic<long> for_device = 0;

  ~Waits() {
    if (for_stream > 0) std::fprintf(stderr, "waits %ld %ld\n", for_stream.load(), for_device.load());
  }
} waits;

template <auto Function, class... Arguments>
cudaError_t pass_on(const char* name, Arguments... arguments) {
  static const auto next = reinterpret_cast<decltype(Function)>(dlsym(RTLD_NEXT, name));
  return next(arguments...);
}

}  // namespace

cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments, size_t shared,
                             cudaStream_t stream) {
  waits.queued = true;
  return pass_on<cudaLaunchKernel>("cudaLaunchKernel", kernel, grid, block, arguments, shared, stream);
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  waits.queued = true;
  return pass_on<cudaMemcpyAsync>("cudaMemcpyAsync", to, from, bytes, kind, stream);
}

// dtest records one before each collective.
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  waits.queued = true;
  return pass_on<cudaEventRecord>("cudaEventRecord", event, stream);
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  if (waits.queued.exchange(false)) ++waits.for_stream;
  return pass_on<cudaStreamQuery>("cudaStreamQuery", stream);
}

cudaError_t cudaDeviceSynchronize() {
  ++waits.for_device;
  return pass_on<cudaDeviceSynchronize>("cudaDeviceSynchronize");
}
