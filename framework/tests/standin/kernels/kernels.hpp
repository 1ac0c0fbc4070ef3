#pragma once

#include <vector_types.h>

#include <functional>
#include <string_view>

namespace standin {

struct Launch {
  dim3 grid;
  dim3 block;
  int device;
};

/// Copies a launch's arguments, and returns a run. The stream calls each copy of it once, later.
using Kernel = std::function<void()> (*)(const Launch& launch, void** arguments);

/// Null if the kernel that nvcc registered under this name has no host build.
Kernel find_kernel(std::string_view name);

}  // namespace standin
