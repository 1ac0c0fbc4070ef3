// Stack traces that can be taken on one rank and read on another.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace dtest {

/// An address that means the same in every process.
struct Frame {
  std::string module;
  std::uint64_t offset = 0;
};

std::vector<Frame> portable_frames(std::span<void* const> addresses);

/// The outermost MPI, NCCL or CUDA function among `addresses`, or an empty name.
std::string library_function_in(std::span<void* const> addresses);

/// Whether the innermost frames are a sleep, which a signal cuts short.
bool is_sleeping(std::span<void* const> addresses);

/// A line for each frame down to the test's body, with file and line where the binary has them.
std::string symbolize(const std::vector<Frame>& frames);

}  // namespace dtest
