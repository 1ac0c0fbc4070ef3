#pragma once

namespace standin {

/// Devices are numbered as the process sees them, after CUDA_VISIBLE_DEVICES.
int device_count();
int current_device();

/// Whether the calling thread has called cudaSetDevice.
bool device_was_chosen();

constexpr int first_pci_bus = 0x1a;

/// The same for one installed device in every process, however it is numbered there.
int pci_bus(int device);

}  // namespace standin
