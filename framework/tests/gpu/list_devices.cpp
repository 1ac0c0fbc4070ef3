// Lists the GPUs as dtest sees them, or says why there is none. nvidia-smi may be absent, and ignores
// CUDA_VISIBLE_DEVICES.
#include <fmt/format.h>

#include "device.hpp"

int main(int argc, char** argv) {
  using namespace dtest::gpu;
  return run_program(argc, argv, {}, [](const Flags&) {
    const auto gpu = open_gpu();
    for (int device = 0; device < gpu->device_count(); ++device) {
      fmt::print("{}\n", describe_device(*gpu, device));
    }
    for (const auto& [name, version] : gpu->versions()) fmt::print("{}: {}\n", name, version);
    return true;
  });
}
