#pragma once

#include "cudart/engine.hpp"

namespace standin {

/// The stream that `call` may use; a null handle means the default stream of `device`. Stops the process if
/// the handle is dead or the stream is claimed.
StreamPtr use_stream(cudaStream_t handle, int device, const char* call);

}  // namespace standin
