#pragma once

#include <algorithm>
#include <memory>

#include <dtest/types.hpp>

namespace dtest::gloo_backend {

inline std::byte* bytes_of(View view) { return static_cast<std::byte*>(view.data); }

/// An empty view may be null, and the two may be the same.
inline void copy(View from, View to) {
  if (from.data != to.data) std::copy_n(bytes_of(from), from.bytes(), bytes_of(to));
}

/// Memory for the length of one call. Declare it before Gloo's options: Gloo's thread may use it until they
/// are destroyed.
class Scratch {
 public:
  /// Full of zeros. Call it once.
  View make(Dtype dtype, std::size_t count) {
    memory_ = std::make_unique<std::byte[]>(count * size_of(dtype));
    return {memory_.get(), count, dtype};
  }

 private:
  std::unique_ptr<std::byte[]> memory_;
};

}  // namespace dtest::gloo_backend
