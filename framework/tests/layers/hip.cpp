// HIP on the stand-in's CUDA. It is preloaded over the real libamdhip64, which the program is linked to. HIP
// has CUDA's numbers for the errors and flags that dtest uses.
#include <hip/hip_runtime_api.h>

#include <array>
#include <cstdio>

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,bugprone-reserved-identifier,readability-identifier-naming)
#define FORWARD(name, parameters, arguments) \
  hipError_t cuda##name parameters;          \
  hipError_t hip##name parameters { return cuda##name arguments; }

extern "C" {

FORWARD(DeviceGetPCIBusId, (char* text, int length, int device), (text, length, device))
FORWARD(DeviceSynchronize, (), ())
FORWARD(EventCreateWithFlags, (hipEvent_t * event, unsigned flags), (event, flags))
FORWARD(EventDestroy, (hipEvent_t event), (event))
FORWARD(EventElapsedTime, (float* time, hipEvent_t start, hipEvent_t stop), (time, start, stop))
FORWARD(EventQuery, (hipEvent_t event), (event))
FORWARD(EventRecord, (hipEvent_t event, hipStream_t stream), (event, stream))
FORWARD(Free, (void* block), (block))
FORWARD(GetDevice, (int* device), (device))
FORWARD(GetDeviceCount, (int* count), (count))
FORWARD(GetLastError, (), ())
FORWARD(GraphDestroy, (hipGraph_t graph), (graph))
FORWARD(GraphExecDestroy, (hipGraphExec_t graph), (graph))
FORWARD(GraphGetNodes, (hipGraph_t graph, hipGraphNode_t* nodes, size_t* count), (graph, nodes, count))
FORWARD(GraphInstantiateWithFlags, (hipGraphExec_t * made, hipGraph_t graph, unsigned long long flags),
        (made, graph, flags))
FORWARD(GraphLaunch, (hipGraphExec_t graph, hipStream_t stream), (graph, stream))
FORWARD(IpcCloseMemHandle, (void* block), (block))
FORWARD(IpcGetMemHandle, (hipIpcMemHandle_t * handle, void* block), (handle, block))
FORWARD(IpcOpenMemHandle, (void** block, hipIpcMemHandle_t handle, unsigned flags), (block, handle, flags))
FORWARD(LaunchHostFunc, (hipStream_t stream, hipHostFn_t function, void* argument),
        (stream, function, argument))
FORWARD(LaunchKernel,
        (const void* kernel, dim3 grid, dim3 block, void** arguments, size_t shared, hipStream_t stream),
        (kernel, grid, block, arguments, shared, stream))
FORWARD(Malloc, (void** block, size_t bytes), (block, bytes))
FORWARD(MemGetInfo, (size_t* free, size_t* total), (free, total))
FORWARD(MemcpyAsync, (void* to, const void* from, size_t bytes, hipMemcpyKind kind, hipStream_t stream),
        (to, from, bytes, kind, stream))
FORWARD(MemsetAsync, (void* to, int value, size_t bytes, hipStream_t stream), (to, value, bytes, stream))
FORWARD(SetDevice, (int device), (device))
FORWARD(StreamBeginCapture, (hipStream_t stream, hipStreamCaptureMode mode), (stream, mode))
FORWARD(StreamCreateWithFlags, (hipStream_t * stream, unsigned flags), (stream, flags))
FORWARD(StreamDestroy, (hipStream_t stream), (stream))
FORWARD(StreamEndCapture, (hipStream_t stream, hipGraph_t* graph), (stream, graph))
FORWARD(StreamQuery, (hipStream_t stream), (stream))
FORWARD(StreamSynchronize, (hipStream_t stream), (stream))
FORWARD(StreamWaitEvent, (hipStream_t stream, hipEvent_t event, unsigned flags), (stream, event, flags))

const char* cudaGetErrorString(hipError_t);
hipError_t cudaMallocHost(void**, size_t);
hipError_t cudaFreeHost(void*);
hipError_t cudaFuncGetAttributes(void*, const void*);
void __cudaRegisterFunction(void**, const char*, char*, const char*, int, void*, void*, void*, void*, int*);

const char* hipGetErrorString(hipError_t error) { return cudaGetErrorString(error); }
hipError_t hipHostMalloc(void** block, size_t bytes, unsigned /*flags*/) {
  return cudaMallocHost(block, bytes);
}
hipError_t hipHostFree(void* block) { return cudaFreeHost(block); }
hipError_t hipDriverGetVersion(int* version) { return hipRuntimeGetVersion(version); }

hipError_t hipRuntimeGetVersion(int* version) {
  *version = HIP_VERSION;
  return hipSuccess;
}

hipError_t hipFuncGetAttributes(hipFuncAttributes* attributes, const void* kernel) {
  alignas(16) std::array<char, 1024> of_cuda{};
  *attributes = {};
  return cudaFuncGetAttributes(of_cuda.data(), kernel);
}

hipError_t hipDeviceGetUuid(hipUUID* uuid, hipDevice_t device) {
  return cudaDeviceGetPCIBusId(uuid->bytes, sizeof uuid->bytes, device);
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int device) {
  *properties = {};
  std::snprintf(properties->name, sizeof properties->name, "dtest stand-in (not a GPU)");
  properties->totalGlobalMem = size_t{64} << 30;
  properties->major = 9;
  properties->multiProcessorCount = 33;
  hipUUID uuid{};
  return hipDeviceGetUuid(&uuid, device);
}

// The calls that Clang's generated host code makes. The stand-in runs its own build of each kernel, by its
// name.
void** __hipRegisterFatBinary(void* binary) { return static_cast<void**>(binary); }
void __hipUnregisterFatBinary(void** /*module*/) {}
void __hipRegisterFunction(void** module, const char* stub, char* function, const char* name) {
  __cudaRegisterFunction(module, stub, function, name, -1, nullptr, nullptr, nullptr, nullptr, nullptr);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name,bugprone-reserved-identifier,readability-identifier-naming)
