#include "platform/runtime.hpp"

namespace dtest {

Pool& Runtime::pool() const {
  if (!pool_) throw Error("this rank has no device");
  return *pool_;
}

DeviceGuard::DeviceGuard(Platform& platform, int device)
    : platform_(platform), previous_(platform.current_device()) {
  platform.select_device(device);
}

DeviceGuard::~DeviceGuard() {
  try {
    platform_.select_device(previous_);
  } catch (const Error&) {
    // ignored: only a lost device refuses this, and the next call reports that
  }
}

}  // namespace dtest
