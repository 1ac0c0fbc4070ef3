#include "cudart/status.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <utility>

#include "common/settings.hpp"
#include "cudart/devices.hpp"

namespace standin {
namespace {

std::atomic<cudaError_t> sticky{cudaSuccess};
thread_local cudaError_t last_error = cudaSuccess;

struct ErrorText {
  cudaError_t error;
  const char* name;
  const char* message;
};

#define STANDIN_ERROR(error, message) \
  ErrorText { error, #error, message }
constexpr std::array error_texts{
    STANDIN_ERROR(cudaSuccess, "no error"),
    STANDIN_ERROR(cudaErrorInvalidValue, "invalid argument"),
    STANDIN_ERROR(cudaErrorMemoryAllocation, "out of memory"),
    STANDIN_ERROR(cudaErrorInitializationError, "initialization error"),
    STANDIN_ERROR(cudaErrorInvalidConfiguration, "invalid configuration argument"),
    STANDIN_ERROR(cudaErrorInvalidMemcpyDirection, "invalid copy direction for memcpy"),
    STANDIN_ERROR(cudaErrorStubLibrary, "CUDA driver is a stub library"),
    STANDIN_ERROR(cudaErrorInsufficientDriver,
                  "CUDA driver version is insufficient for CUDA runtime version"),
    STANDIN_ERROR(cudaErrorDevicesUnavailable, "CUDA-capable device(s) is/are busy or unavailable"),
    STANDIN_ERROR(cudaErrorMissingConfiguration, "__global__ function call is not configured"),
    STANDIN_ERROR(cudaErrorInvalidDeviceFunction, "invalid device function"),
    STANDIN_ERROR(cudaErrorNoDevice, "no CUDA-capable device is detected"),
    STANDIN_ERROR(cudaErrorInvalidDevice, "invalid device ordinal"),
    STANDIN_ERROR(cudaErrorNoKernelImageForDevice,
                  "no kernel image is available for execution on the device"),
    STANDIN_ERROR(cudaErrorECCUncorrectable, "uncorrectable ECC error encountered"),
    STANDIN_ERROR(cudaErrorInvalidResourceHandle, "invalid resource handle"),
    STANDIN_ERROR(cudaErrorIllegalState, "the operation cannot be performed in the present state"),
    STANDIN_ERROR(cudaErrorNotReady, "device not ready"),
    STANDIN_ERROR(cudaErrorIllegalAddress, "an illegal memory access was encountered"),
    STANDIN_ERROR(cudaErrorMisalignedAddress, "misaligned address"),
    STANDIN_ERROR(cudaErrorLaunchFailure, "unspecified launch failure"),
    STANDIN_ERROR(cudaErrorSystemNotReady, "system not yet initialized"),
    STANDIN_ERROR(cudaErrorSystemDriverMismatch,
                  "system has unsupported display driver / cuda driver combination"),
    STANDIN_ERROR(cudaErrorStreamCaptureUnsupported, "operation not permitted when stream is capturing"),
    STANDIN_ERROR(cudaErrorStreamCaptureInvalidated,
                  "operation failed due to a previous error during capture"),
    STANDIN_ERROR(cudaErrorStreamCaptureMerge,
                  "operation would result in a merge of separate capture sequences"),
    STANDIN_ERROR(cudaErrorStreamCaptureUnmatched, "capture was not ended in the same stream as it began"),
    STANDIN_ERROR(cudaErrorStreamCaptureUnjoined, "capturing stream has unjoined work"),
    STANDIN_ERROR(cudaErrorStreamCaptureIsolation, "dependency created on uncaptured work in another stream"),
    STANDIN_ERROR(cudaErrorCapturedEvent,
                  "operation not permitted on an event last recorded in a capturing stream"),
    STANDIN_ERROR(cudaErrorStreamCaptureWrongThread,
                  "attempt to terminate a thread-local capture sequence from another thread"),
    STANDIN_ERROR(cudaErrorUnknown, "unknown error"),
};
#undef STANDIN_ERROR

ErrorText text_of(cudaError_t error) {
  const auto* found = std::ranges::find(error_texts, error, &ErrorText::error);
  if (found != error_texts.end()) return *found;
  return {error, "unrecognized error code", "unrecognized error code"};
}

}  // namespace

cudaError_t standing_error() {
  if (settings().init_error != 0) return static_cast<cudaError_t>(settings().init_error);
  return device_count() == 0 ? cudaErrorNoDevice : sticky_error();
}

void raise_sticky_error(cudaError_t error) {
  cudaError_t none = cudaSuccess;
  sticky.compare_exchange_strong(none, error);
}

cudaError_t sticky_error() { return sticky; }

cudaError_t remember(cudaError_t result) {
  if (result != cudaSuccess && result != cudaErrorNotReady) last_error = result;
  return result;
}

}  // namespace standin

using namespace standin;

cudaError_t cudaPeekAtLastError() {
  const cudaError_t standing = standing_error();
  return standing == cudaSuccess ? last_error : standing;
}

cudaError_t cudaGetLastError() {
  const cudaError_t error = cudaPeekAtLastError();
  last_error = cudaSuccess;
  return error;
}

const char* cudaGetErrorName(cudaError_t error) { return text_of(error).name; }
const char* cudaGetErrorString(cudaError_t error) { return text_of(error).message; }
