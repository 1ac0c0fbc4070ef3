// Kernel launches, and the undocumented calls that nvcc's generated host code makes.

#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "common/complain.hpp"
#include "common/wait.hpp"
#include "cudart/capture.hpp"
#include "cudart/devices.hpp"
#include "cudart/modelled_time.hpp"
#include "cudart/status.hpp"
#include "cudart/streams.hpp"
#include "cudart/tracing.hpp"
#include "kernels/kernels.hpp"

namespace standin {
namespace {

/// Filled while the program loads, so it must not read the settings: main may still change them.
struct Registry {
  std::mutex mutex;
  std::map<const void*, std::string> names;
  std::set<std::pair<const void*, int>> loaded_on_device;
};

Registry& registry() {
  static auto& instance = *new Registry;
  return instance;
}

std::string name_of(const void* stub) {
  const std::lock_guard lock(registry().mutex);
  const auto found = registry().names.find(stub);
  return found == registry().names.end() ? "(not registered)" : found->second;
}

/// CUDA loads a kernel at its first use on a device, and waits for the device to do so.
cudaError_t load(const void* stub, Kernel& kernel) {
  const std::string name = name_of(stub);
  std::unique_lock lock(registry().mutex);
  const bool first_use = registry().loaded_on_device.emplace(stub, current_device()).second;
  lock.unlock();
  kernel = find_kernel(name);
  if (kernel == nullptr) {
    complain("kernel {} has no host build; framework/tests/standin/common/settings.hpp says how to add one",
             name);
    return cudaErrorInvalidDeviceFunction;
  }
  return first_use ? drain(current_device()) : cudaSuccess;
}

bool fits(dim3 shape, dim3 limit) {
  return shape.x != 0 && shape.y != 0 && shape.z != 0 && shape.x <= limit.x && shape.y <= limit.y &&
         shape.z <= limit.z;
}

bool is_valid(dim3 grid, dim3 block) {
  return fits(grid, {0x7fffffff, 65535, 65535}) && fits(block, {1024, 1024, 64}) &&
         block.x * block.y * block.z <= 1024;
}

struct CallConfiguration {
  dim3 grid;
  dim3 block;
  std::size_t shared_bytes;
  cudaStream_t stream;
};

// A stack, because the arguments of one <<<>>> may launch another.
thread_local std::vector<CallConfiguration> call_configurations;

}  // namespace
}  // namespace standin

using namespace standin;

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* stub) {
  return runtime_call([&] {
    if (attributes == nullptr) return cudaErrorInvalidValue;
    Kernel kernel = nullptr;
    if (const cudaError_t error = load(stub, kernel); error != cudaSuccess) return error;
    *attributes = {};
    attributes->maxThreadsPerBlock = 1024;
    return cudaSuccess;
  });
}

cudaError_t cudaLaunchKernel(const void* stub, dim3 grid, dim3 block, void** arguments, size_t shared_bytes,
                             cudaStream_t handle) {
  return runtime_call([&] {
    const auto stream = use_stream(handle, current_device(), "a kernel launch");
    if (device_of(*stream) != current_device()) return cudaErrorInvalidResourceHandle;
    if (!is_valid(grid, block)) return cudaErrorInvalidConfiguration;
    if (shared_bytes != 0) misuse("a kernel launch asks for shared memory, which is not modelled");
    Kernel kernel = nullptr;
    if (const cudaError_t error = load(stub, kernel); error != cudaSuccess) return error;
    const DeviceWork work{DeviceWork::Kind::kernel, name_of(stub)};
    return submit_work(stream, ApiCall::kernel, work,
                       [run = kernel({grid, block, current_device()}, arguments)] {
                         run();
                         return true;
                       });
  });
}

cudaError_t cudaLaunchHostFunc(cudaStream_t handle, cudaHostFn_t function, void* argument) {
  return runtime_call([&] {
    if (function == nullptr) return cudaErrorInvalidValue;
    return submit_step(use_stream(handle, current_device(), "cudaLaunchHostFunc"), [=] {
      const auto start = Clock::now();
      function(argument);
      spend_time(Clock::now() - start);
      return true;
    });
  });
}

extern "C" {

void** __cudaRegisterFatBinary(void* binary) { return static_cast<void**>(binary); }
void __cudaRegisterFatBinaryEnd(void** /*module*/) {}
void __cudaUnregisterFatBinary(void** /*module*/) {}
char __cudaInitModule(void** /*module*/) { return 1; }

// Some headers define device variables that no kernel uses. A kernel that does has its own host copy.
void __cudaRegisterVar(void** /*module*/, char* /*host_variable*/, char* /*address*/, const char* /*name*/,
                       int /*is_extern*/, size_t /*size*/, int /*is_constant*/, int /*is_global*/) {}

void __cudaRegisterFunction(void** /*module*/, const char* stub, char* /*function*/, const char* name,
                            int /*thread_limit*/, uint3* /*thread*/, uint3* /*block*/, dim3* /*block_shape*/,
                            dim3* /*grid_shape*/, int* /*warp_size*/) {
  const std::lock_guard lock(registry().mutex);
  registry().names[stub] = name;
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes, cudaStream_t stream) {
  call_configurations.push_back({grid, block, shared_bytes, stream});
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared_bytes, void* stream) {
  if (call_configurations.empty()) return remember(cudaErrorMissingConfiguration);
  const CallConfiguration top = call_configurations.back();
  call_configurations.pop_back();
  *grid = top.grid;
  *block = top.block;
  *shared_bytes = top.shared_bytes;
  *static_cast<cudaStream_t*>(stream) = top.stream;
  return cudaSuccess;
}

// CUDA 13's stubs launch through a handle; CUDA 12's call cudaLaunchKernel.
cudaError_t __cudaGetKernel(const void** handle, const void* stub) {
  *handle = stub;
  return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(const void* handle, dim3 grid, dim3 block, void** arguments,
                               size_t shared_bytes, cudaStream_t stream) {
  return cudaLaunchKernel(handle, grid, block, arguments, shared_bytes, stream);
}

}  // extern "C"
