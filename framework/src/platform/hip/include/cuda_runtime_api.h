// HIP under CUDA's names, as far as dtest uses them. With this folder first in the include path,
// platform/cuda and backend/nccl build for AMD's GPUs.
#pragma once

#include <hip/hip_runtime_api.h>

#include <cstring>

#define cudaDeviceGetPCIBusId hipDeviceGetPCIBusId
#define cudaDeviceSynchronize hipDeviceSynchronize
#define cudaErrorCooperativeLaunchTooLarge hipErrorCooperativeLaunchTooLarge
#define cudaErrorInsufficientDriver hipErrorInsufficientDriver
#define cudaErrorInvalidConfiguration hipErrorInvalidConfiguration
#define cudaErrorInvalidDeviceFunction hipErrorInvalidDeviceFunction
#define cudaErrorInvalidPtx hipErrorInvalidKernelFile
#define cudaErrorInvalidResourceHandle hipErrorInvalidHandle
#define cudaErrorInvalidValue hipErrorInvalidValue
#define cudaErrorJitCompilerNotFound hipErrorSharedObjectInitFailed
#define cudaErrorLaunchOutOfResources hipErrorLaunchOutOfResources
#define cudaErrorMemoryAllocation hipErrorOutOfMemory
#define cudaErrorNoDevice hipErrorNoDevice
#define cudaErrorNoKernelImageForDevice hipErrorNoBinaryForGpu
#define cudaErrorNotReady hipErrorNotReady
#define cudaErrorStubLibrary hipErrorInsufficientDriver
#define cudaErrorUnsupportedPtxVersion hipErrorInvalidImage
#define cudaError_t hipError_t
#define cudaEventCreateWithFlags hipEventCreateWithFlags
#define cudaEventDefault hipEventDefault
#define cudaEventDestroy hipEventDestroy
#define cudaEventDisableTiming hipEventDisableTiming
#define cudaEventElapsedTime hipEventElapsedTime
#define cudaEventQuery hipEventQuery
#define cudaEventRecord hipEventRecord
#define cudaEvent_t hipEvent_t
#define cudaFree hipFree
#define cudaFreeHost hipHostFree
#define cudaFuncAttributes hipFuncAttributes
#define cudaFuncGetAttributes hipFuncGetAttributes
#define cudaGetDevice hipGetDevice
#define cudaGetDeviceCount hipGetDeviceCount
#define cudaGetErrorString hipGetErrorString
#define cudaGetLastError hipGetLastError
#define cudaGraphDestroy hipGraphDestroy
#define cudaGraphExecDestroy hipGraphExecDestroy
#define cudaGraphExec_t hipGraphExec_t
#define cudaGraphGetNodes hipGraphGetNodes
#define cudaGraphInstantiateWithFlags hipGraphInstantiateWithFlags
#define cudaGraphLaunch hipGraphLaunch
#define cudaGraph_t hipGraph_t
#define cudaIpcCloseMemHandle hipIpcCloseMemHandle
#define cudaIpcGetMemHandle hipIpcGetMemHandle
#define cudaIpcMemHandle_t hipIpcMemHandle_t
#define cudaIpcMemLazyEnablePeerAccess hipIpcMemLazyEnablePeerAccess
#define cudaIpcOpenMemHandle hipIpcOpenMemHandle
#define cudaLaunchKernel hipLaunchKernel
#define cudaMalloc hipMalloc
#define cudaMemGetInfo hipMemGetInfo
#define cudaMemcpy hipMemcpy
#define cudaMemcpyAsync hipMemcpyAsync
#define cudaMemcpyDefault hipMemcpyDefault
#define cudaMemcpyDeviceToHost hipMemcpyDeviceToHost
#define cudaMemcpyHostToDevice hipMemcpyHostToDevice
#define cudaMemsetAsync hipMemsetAsync
#define cudaSetDevice hipSetDevice
#define cudaStreamBeginCapture hipStreamBeginCapture
#define cudaStreamCaptureModeRelaxed hipStreamCaptureModeRelaxed
#define cudaStreamCreateWithFlags hipStreamCreateWithFlags
#define cudaStreamDestroy hipStreamDestroy
#define cudaStreamEndCapture hipStreamEndCapture
#define cudaStreamNonBlocking hipStreamNonBlocking
#define cudaStreamQuery hipStreamQuery
#define cudaStreamSynchronize hipStreamSynchronize
#define cudaStreamWaitEvent hipStreamWaitEvent
#define cudaStream_t hipStream_t
#define cudaSuccess hipSuccess
#define cudaUUID_t hipUUID

/// HIP's 6.2.41134 is 60241134, and CUDA would count it as 6020.
constexpr int as_cuda_counts(int version) {
  return version / 10'000'000 * 1000 + version / 100'000 % 100 * 10;
}
#define CUDART_VERSION (HIP_VERSION_MAJOR * 1000 + HIP_VERSION_MINOR * 10)

inline hipError_t cudaRuntimeGetVersion(int* version) {
  const hipError_t result = hipRuntimeGetVersion(version);
  *version = as_cuda_counts(*version);
  return result;
}

inline hipError_t cudaDriverGetVersion(int* version) {
  const hipError_t result = hipDriverGetVersion(version);
  *version = as_cuda_counts(*version);
  return result;
}

struct cudaDeviceProp : hipDeviceProp_t {
  hipUUID uuid;
};

inline hipError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  const hipError_t result = hipGetDeviceProperties(properties, device);
  properties->major = properties->minor = 0;  // gfx90a has 9.0, and is no Hopper.
  return result != hipSuccess ? result : hipDeviceGetUuid(&properties->uuid, device);
}

inline hipError_t cudaMallocHost(void** block, size_t bytes) {
  return hipHostMalloc(block, bytes, hipHostMallocDefault);
}

// HIP 5.2 declares it and lacks it. The HIP of every RCCL from 2.18 has it.
#pragma weak hipLaunchHostFunc
#define cudaLaunchHostFunc hipLaunchHostFunc
