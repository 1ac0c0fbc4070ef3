#pragma once

// What a kernel's source needs in order to compile as plain C++. Threads run one after another and launches
// never overlap, so the built-in variables are plain globals and the atomics plain updates.

#include <algorithm>
#include <utility>

#include "kernels/kernels.hpp"

#undef __global__
#define __global__
#undef __device__
#define __device__
#undef __grid_constant__
#define __grid_constant__
#undef __launch_bounds__
#define __launch_bounds__(...)

inline uint3 threadIdx;
inline uint3 blockIdx;
inline dim3 blockDim;
inline dim3 gridDim;

inline unsigned long long atomicAdd(unsigned long long* target, unsigned long long value) {
  return std::exchange(*target, *target + value);
}

inline unsigned long long atomicMin(unsigned long long* target, unsigned long long value) {
  return std::exchange(*target, std::min(*target, value));
}

inline unsigned long long atomicMax(unsigned long long* target, unsigned long long value) {
  return std::exchange(*target, std::max(*target, value));
}

namespace standin {

/// Counts down, so that a kernel which relies on thread 0 or block 0 coming first goes wrong.
template <class Body>
void for_each_index(dim3 shape, uint3& index, Body body) {
  for (unsigned z = shape.z; z-- > 0;) {
    for (unsigned y = shape.y; y-- > 0;) {
      for (unsigned x = shape.x; x-- > 0;) {
        index = {x, y, z};
        body();
      }
    }
  }
}

template <class Body>
void for_each_thread(const Launch& launch, Body body) {
  gridDim = launch.grid;
  blockDim = launch.block;
  for_each_index(launch.grid, blockIdx, [&] { for_each_index(launch.block, threadIdx, body); });
}

}  // namespace standin
