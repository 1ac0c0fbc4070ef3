// A job's buffers and guards in one block, which can be copied whole between the host and a device.
#pragma once

#include <cstddef>

#include "oracle/job.hpp"

namespace dtest::gpu {

class Image {
 public:
  /// In place only if neither buffer of the collective has blocks.
  Image(const oracle::Recipe& recipe, u32 rank, u64 count, Layout layout,
        Collective collective = Collective::all_reduce);

  /// Includes a margin beyond each guard, which nothing may write.
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

  /// The job for a block of `bytes()` that starts at `block`.
  [[nodiscard]] oracle::Job job_at(void* block) const;

 private:
  oracle::Job job_;
  std::size_t input_;
  std::size_t output_;
  std::size_t bytes_;
};

/// Writes what a correct call would. The job must be in host memory.
void write_right_output(const oracle::Job& job);

}  // namespace dtest::gpu
