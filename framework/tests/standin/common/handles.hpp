#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "common/complain.hpp"

namespace standin {

/// The live objects behind one kind of opaque C handle. Use of any other handle stops the process.
template <class Handle, class Object>
class Handles {
 public:
  explicit Handles(const char* kind) : kind_(kind) {}

  Handle add(const std::shared_ptr<Object>& object) {
    const auto handle = reinterpret_cast<Handle>(object.get());
    const std::lock_guard lock(mutex_);
    live_.emplace(handle, object);
    return handle;
  }

  std::shared_ptr<Object> at(Handle handle) {
    std::unique_lock lock(mutex_);
    if (const auto found = live_.find(handle); found != live_.end()) return found->second;
    lock.unlock();
    misuse("{} {} was destroyed or never created", kind_, static_cast<const void*>(handle));
  }

  void remove(Handle handle) {
    const auto last_owner = at(handle);
    const std::lock_guard lock(mutex_);
    live_.erase(handle);
  }

 private:
  const char* kind_;
  std::mutex mutex_;
  std::map<Handle, std::shared_ptr<Object>> live_;
};

}  // namespace standin
