// Ascend's runtime on the stand-in's CUDA. As the real one, it needs aclInit and a device in each thread,
// refuses empty blocks and short copies, and aligns blocks to 64 bytes only.
#include <acl/acl.h>
#include <cuda_runtime_api.h>

#include <atomic>

namespace {

std::atomic<bool> is_started = false;
thread_local bool has_device = false;
constexpr std::size_t block_offset = 64;

aclError as_acl(cudaError_t error) {
  if (error == cudaSuccess) return ACL_SUCCESS;
  return error == cudaErrorMemoryAllocation ? ACL_ERROR_RT_MEMORY_ALLOCATION : ACL_ERROR_RT_PARAM_INVALID;
}

template <class... Parameters, class... Arguments>
aclError on_device(cudaError_t (*function)(Parameters...), Arguments... arguments) {
  return has_device ? as_acl(function(static_cast<Parameters>(arguments)...)) : ACL_ERROR_RT_CONTEXT_NULL;
}

cudaMemcpyKind as_cuda(aclrtMemcpyKind kind) { return static_cast<cudaMemcpyKind>(kind); }

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
aclError aclInit(const char* /*file*/) {
  return is_started.exchange(true) ? ACL_ERROR_REPEAT_INITIALIZE : ACL_SUCCESS;
}
const char* aclGetRecentErrMsg() { return nullptr; }
const char* aclrtGetSocName() { return "dtest stand-in (not a GPU)"; }

aclError aclrtGetVersion(int32_t* major, int32_t* minor, int32_t* patch) {
  *major = ACL_MAJOR_VERSION;
  *minor = ACL_MINOR_VERSION;
  *patch = ACL_PATCH_VERSION;
  return ACL_SUCCESS;
}

aclError aclrtGetDeviceCount(uint32_t* count) {
  return is_started ? as_acl(cudaGetDeviceCount(reinterpret_cast<int*>(count))) : ACL_ERROR_UNINITIALIZE;
}

aclError aclrtDeviceGetUuid(int32_t device, aclrtUuid* uuid) {
  return as_acl(cudaDeviceGetPCIBusId(uuid->bytes, sizeof uuid->bytes, device));
}

aclError aclrtGetDeviceInfo(uint32_t device, aclrtDevAttr attribute, int64_t* value) {
  cudaDeviceProp properties{};
  const aclError result = as_acl(cudaGetDeviceProperties(&properties, static_cast<int>(device)));
  *value = static_cast<int64_t>(properties.totalGlobalMem);
  return attribute == ACL_DEV_ATTR_TOTAL_GLOBAL_MEM_SIZE ? result : ACL_ERROR_FEATURE_UNSUPPORTED;
}

aclError aclrtSetDevice(int32_t device) {
  const aclError result = as_acl(cudaSetDevice(device));
  has_device |= result == ACL_SUCCESS;
  return result;
}

aclError aclrtGetDevice(int32_t* device) { return on_device(cudaGetDevice, device); }
aclError aclrtSynchronizeDevice() { return on_device(cudaDeviceSynchronize); }
aclError aclrtGetMemInfo(aclrtMemAttr /*kind*/, size_t* free, size_t* total) {
  return on_device(cudaMemGetInfo, free, total);
}

aclError aclrtMalloc(void** block, size_t bytes, aclrtMemMallocPolicy /*policy*/) {
  if (bytes == 0) return ACL_ERROR_INVALID_PARAM;
  const aclError result = on_device(cudaMalloc, block, bytes + block_offset);
  if (result == ACL_SUCCESS) *block = static_cast<char*>(*block) + block_offset;
  return result;
}

aclError aclrtFree(void* block) { return as_acl(cudaFree(static_cast<char*>(block) - block_offset)); }
aclError aclrtMallocHost(void** block, size_t bytes) {
  return bytes == 0 ? ACL_ERROR_INVALID_PARAM : on_device(cudaMallocHost, block, bytes);
}
aclError aclrtFreeHost(void* block) { return as_acl(cudaFreeHost(block)); }

aclError aclrtMemcpy(void* to, size_t room, const void* from, size_t bytes, aclrtMemcpyKind kind) {
  if (bytes > room || to == nullptr || from == nullptr) return ACL_ERROR_INVALID_PARAM;
  const aclError result = on_device(cudaMemcpy, to, from, bytes, as_cuda(kind));
  return result != ACL_SUCCESS ? result : as_acl(cudaStreamSynchronize(nullptr));
}

aclError aclrtMemcpyAsync(void* to, size_t room, const void* from, size_t bytes, aclrtMemcpyKind kind,
                          aclrtStream stream) {
  if (bytes > room || to == nullptr || from == nullptr) return ACL_ERROR_INVALID_PARAM;
  return on_device(cudaMemcpyAsync, to, from, bytes, as_cuda(kind), stream);
}

aclError aclrtCreateStream(aclrtStream* stream) {
  return on_device(cudaStreamCreateWithFlags, reinterpret_cast<cudaStream_t*>(stream), cudaStreamNonBlocking);
}
aclError aclrtDestroyStream(aclrtStream stream) { return on_device(cudaStreamDestroy, stream); }
aclError aclrtSynchronizeStream(aclrtStream stream) { return on_device(cudaStreamSynchronize, stream); }
aclError aclrtStreamWaitEvent(aclrtStream stream, aclrtEvent event) {
  return on_device(cudaStreamWaitEvent, stream, event, 0);
}
aclError aclrtLaunchHostFunc(aclrtStream stream, aclrtHostFunc function, void* argument) {
  return on_device(cudaLaunchHostFunc, stream, function, argument);
}

aclError aclrtStreamQuery(aclrtStream stream, aclrtStreamStatus* status) {
  const cudaError_t state = cudaStreamQuery(static_cast<cudaStream_t>(stream));
  *status = state == cudaErrorNotReady ? ACL_STREAM_STATUS_NOT_READY : ACL_STREAM_STATUS_COMPLETE;
  return state == cudaErrorNotReady ? ACL_SUCCESS : as_acl(state);
}

aclError aclrtCreateEventExWithFlag(aclrtEvent* event, uint32_t flag) {
  return on_device(cudaEventCreateWithFlags, reinterpret_cast<cudaEvent_t*>(event),
                   (flag & ACL_EVENT_TIME_LINE) != 0 ? cudaEventDefault : cudaEventDisableTiming);
}
aclError aclrtDestroyEvent(aclrtEvent event) { return on_device(cudaEventDestroy, event); }
aclError aclrtRecordEvent(aclrtEvent event, aclrtStream stream) {
  return on_device(cudaEventRecord, event, stream);
}
aclError aclrtEventElapsedTime(float* time, aclrtEvent start, aclrtEvent stop) {
  return on_device(cudaEventElapsedTime, time, start, stop);
}

aclError aclrtQueryEventStatus(aclrtEvent event, aclrtEventRecordedStatus* status) {
  if (!has_device) return ACL_ERROR_RT_CONTEXT_NULL;
  const cudaError_t state = cudaEventQuery(static_cast<cudaEvent_t>(event));
  *status =
      state == cudaErrorNotReady ? ACL_EVENT_RECORDED_STATUS_NOT_READY : ACL_EVENT_RECORDED_STATUS_COMPLETE;
  return state == cudaErrorNotReady ? ACL_SUCCESS : as_acl(state);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
