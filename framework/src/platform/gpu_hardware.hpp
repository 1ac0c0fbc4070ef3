#pragma once

#include <filesystem>
#include <string>

namespace dtest {

/// Evidence of an NVIDIA GPU that needs neither CUDA nor a driver, such as "PCI device 0000:3b:00.0".
/// Empty if there is none. CUDA itself gives one error for "no driver" and "no GPU".
std::string find_nvidia_gpu(const std::filesystem::path& root = "/");

}  // namespace dtest
