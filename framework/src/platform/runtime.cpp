#include "platform/runtime.hpp"

namespace dtest {

// A block from the pool may still hold the right answer of an earlier call.
Memory Runtime::allocate(std::size_t bytes) {
  Memory memory = pool().allocate(bytes);
  fill_with_poison(memory.data(), bytes + bytes % 2);  // The pool rounds every size up.
  return memory;
}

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
