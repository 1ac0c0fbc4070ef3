#include "platform/gpu_hardware.hpp"

#include <fstream>

namespace dtest {
namespace {

namespace fs = std::filesystem;

std::string first_word(const fs::path& file) {
  std::string word;
  std::ifstream{file} >> word;
  return word;
}

bool is_gpu_node(const std::string& name) {
  constexpr std::string_view prefix = "nvidia";
  return name.size() > prefix.size() && name.starts_with(prefix) &&
         name.find_first_not_of("0123456789", prefix.size()) == std::string::npos;
}

}  // namespace

std::string find_nvidia_gpu(const fs::path& root) {
  std::error_code missing;
  for (const auto& node : fs::directory_iterator{root / "dev", missing}) {
    if (is_gpu_node(node.path().filename())) return "device node /dev/" + node.path().filename().string();
  }
  for (const auto& device : fs::directory_iterator{root / "sys/bus/pci/devices", missing}) {
    // Class 03 is display and 3D controllers. NVIDIA also makes bridges and audio devices.
    if (first_word(device.path() / "vendor") == "0x10de" &&
        first_word(device.path() / "class").starts_with("0x03")) {
      return "PCI device " + device.path().filename().string();
    }
  }
  return "";
}

}  // namespace dtest
