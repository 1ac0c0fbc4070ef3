#pragma once

#include <cuda_runtime_api.h>

namespace standin {

/// The error that every call gives at present: a failed start-up, or a sticky error.
cudaError_t standing_error();

/// Ends all device work for good. The first sticky error wins.
void raise_sticky_error(cudaError_t error);
cudaError_t sticky_error();

/// Keeps a failure for this thread's next cudaGetLastError, and passes it on.
cudaError_t remember(cudaError_t result);

/// The frame of every runtime entry point.
template <class Body>
cudaError_t runtime_call(Body body) {
  const cudaError_t standing = standing_error();
  return remember(standing == cudaSuccess ? body() : standing);
}

}  // namespace standin
