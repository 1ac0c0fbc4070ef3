#include "cudart/streams.hpp"

#include "common/handles.hpp"
#include "cudart/capture.hpp"
#include "cudart/devices.hpp"
#include "cudart/status.hpp"

namespace standin {
namespace {

auto& streams() {
  static auto& instance = *new Handles<cudaStream_t, Stream>("stream");
  return instance;
}

[[noreturn]] void touched_too_early(const char* call) {
  misuse(
      "{} on a stream that a non-blocking NCCL call is still launching on; "
      "first poll ncclCommGetAsyncError until it stops giving ncclInProgress",
      call);
}

cudaError_t await(cudaStream_t handle, cudaError_t (*how)(const Ticket&), const char* call) {
  return runtime_call([&] {
    const auto stream = use_stream(handle, current_device(), call);
    const cudaError_t refusal = refuse_in_capture(stream);
    return refusal == cudaSuccess ? how(end_of(stream)) : refusal;
  });
}

}  // namespace

StreamPtr use_stream(cudaStream_t handle, int device, const char* call) {
  if (handle == cudaStreamPerThread) misuse("{}: cudaStreamPerThread is not modelled", call);
  auto stream =
      handle == nullptr || handle == cudaStreamLegacy ? default_stream(device) : streams().at(handle);
  if (is_claimed(*stream)) touched_too_early(call);
  return stream;
}

}  // namespace standin

using namespace standin;

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return runtime_call([&] {
    if (stream == nullptr || flags > cudaStreamNonBlocking) return cudaErrorInvalidValue;
    *stream = streams().add(create_stream(current_device(), flags != cudaStreamNonBlocking));
    return cudaSuccess;
  });
}

cudaError_t cudaStreamCreate(cudaStream_t* stream) {
  return cudaStreamCreateWithFlags(stream, cudaStreamDefault);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return runtime_call([&] {
    if (stream == nullptr) return cudaErrorInvalidResourceHandle;
    use_stream(stream, current_device(), "cudaStreamDestroy");
    streams().remove(stream);
    return cudaSuccess;
  });
}

cudaError_t cudaStreamQuery(cudaStream_t stream) { return await(stream, poll, "cudaStreamQuery"); }

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return await(stream, wait, "cudaStreamSynchronize");
}

cudaError_t cudaDeviceSynchronize() {
  return runtime_call([] {
    if (has_claimed_stream(current_device())) touched_too_early("cudaDeviceSynchronize");
    if (const cudaError_t refusal = refuse_device_wait_in_capture(); refusal != cudaSuccess) return refusal;
    return drain(current_device());
  });
}
