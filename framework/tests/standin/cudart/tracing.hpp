#pragma once

// What the CUPTI stand-in hears of launches and of the device's work.

#include <string>

#include "cudart/engine.hpp"

namespace standin {

enum class ApiCall { kernel, driver_kernel, graph, copy, other };

struct DeviceWork {
  enum class Kind { kernel, copy, set } kind;
  std::string name;
  std::size_t bytes = 0;
  cudaMemcpyKind direction = cudaMemcpyDefault;
};

struct Tracer {
  void (*launching)(ApiCall launch, std::uint32_t correlation);
  /// Returns the step to run in place of `step`.
  Step (*enqueueing)(const DeviceWork& work, int device, std::uint32_t stream, std::uint32_t correlation,
                     Step step);
};

void set_tracer(const Tracer* tracer);
bool is_traced();
std::uint32_t id_of(const Stream& stream);

/// The work that this thread enqueues from here on belongs to a new call.
void begin_launch(ApiCall launch);
Step traced(const DeviceWork& work, const Stream& stream, Step step);
/// As `submit_step`, for work that a profiler sees.
cudaError_t submit_work(const StreamPtr& stream, ApiCall launch, DeviceWork work, Step step);

}  // namespace standin
