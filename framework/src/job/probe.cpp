#include "job/probe.hpp"

#include <filesystem>

#include <dtest/runtime.hpp>

#include "platform/gpu_hardware.hpp"
#include "platform/vendor.hpp"
#include "util/text.hpp"

namespace dtest {

DTEST_JSON_FIELDS(DeviceProperties, name, uuid, bus_id, memory_bytes, compute_capability)
DTEST_JSON_FIELDS(Probe, host, local_rank, devices, cause, maybe_no_gpu, hardware, pid, grant, wanted)

namespace {

std::string find_gpu_grant() {
  for (const char* name : {gpu_vendor.visibility_variable, "NVIDIA_VISIBLE_DEVICES", "SLURM_STEP_GPUS",
                           "SLURM_JOB_GPUS", "SLURM_GPUS_ON_NODE", "SGE_HGR_gpu", "_CONDOR_AssignedGPUs"}) {
    const std::string value = lower_case(trimmed(environment(name)));
    // NVIDIA's container images say "all" on any machine.
    const bool grants_none = value.empty() || value.starts_with('-') || value == "none" || value == "void" ||
                             value == "all" || value == "nodevfiles" ||
                             (value == "0" && std::string_view{name} == "SLURM_GPUS_ON_NODE");
    if (!grants_none) return printable_line(std::string{name} + "=" + environment(name));
  }
  std::error_code missing;
  const auto listed = std::filesystem::file_size(environment("PBS_GPUFILE"), missing);
  return missing || listed == 0 ? "" : "PBS_GPUFILE";
}

}  // namespace

Probe look_for_gpus(const Runtime* runtime) {
  Probe probe{.cause = "this dtest was built without CUDA and NCCL", .maybe_no_gpu = true};
  if (runtime != nullptr) {
    const Runtime::Unavailable trouble = runtime->why_unavailable();
    probe = {.cause = trouble.cause, .maybe_no_gpu = trouble.maybe_no_gpu};
    for (int device = 0; device < runtime->device_count(); ++device)
      probe.devices.push_back(runtime->properties(device));
  }
  if (!probe.devices.empty() || (runtime != nullptr && runtime->name() != gpu_vendor.platform)) return probe;
  const bool has_amd_driver = gpu_vendor.company == "AMD" && std::filesystem::exists("/dev/kfd");
  probe.hardware = has_amd_driver ? "device node /dev/kfd" : find_nvidia_gpu();
  probe.grant = find_gpu_grant();
  return probe;
}

}  // namespace dtest
