#include "runner/probe.hpp"

#include "platform/gpu_hardware.hpp"
#include "platform/runtime.hpp"

namespace dtest {

DTEST_JSON_FIELDS(DeviceProperties, name, uuid, bus_id, memory_bytes, compute_capability)
DTEST_JSON_FIELDS(Probe, host, local_rank, devices, cause, maybe_no_gpu, hardware, pid)

Probe look_for_gpus(const Runtime* runtime) {
  Probe probe{.cause = "this dtest was built without CUDA and NCCL", .maybe_no_gpu = true};
  if (runtime != nullptr) {
    const Runtime::Trouble trouble = runtime->trouble();
    probe = {.cause = trouble.cause, .maybe_no_gpu = trouble.maybe_no_gpu};
    for (int device = 0; device < runtime->device_count(); ++device)
      probe.devices.push_back(runtime->properties(device));
  }
  if (probe.devices.empty()) probe.hardware = find_nvidia_gpu();
  return probe;
}

}  // namespace dtest
