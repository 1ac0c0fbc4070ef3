#pragma once

#include <atomic>
#include <memory>

#include <cuda_runtime_api.h>

#include "platform/runtime.hpp"

namespace dtest {

/// Throws LibraryError, or DeviceLost for an error that only a new process clears.
void check_cuda(cudaError_t result, const char* call);

/// All of dtest's device work goes through one stream.
class CudaRuntime final : public Runtime {
 public:
  CudaRuntime();

  [[nodiscard]] std::string_view name() const override { return "cuda"; }
  [[nodiscard]] std::string_view visibility_variable() const override { return "CUDA_VISIBLE_DEVICES"; }
  [[nodiscard]] int device_count() const override { return device_count_; }
  [[nodiscard]] DeviceProperties properties(int device) const override;
  [[nodiscard]] int current_device() const override;
  void select_device(int device) override;
  void synchronize() override;
  void copy_to_device(void* device, const void* host, std::size_t bytes) override;
  void copy_to_host(void* host, const void* device, std::size_t bytes) override;

  [[nodiscard]] Trouble trouble() const override;
  [[nodiscard]] std::map<std::string, std::string> versions() const override;
  void bind(int device, int neighbours) override;
  void fill(const oracle::Job& job) override;
  oracle::Summary verify(const oracle::Job& job) override;
  [[nodiscard]] bool is_behind() const override;
  void settle() override;

  [[nodiscard]] int own_device() const { return device_; }
  [[nodiscard]] cudaStream_t stream() const { return stream_.get(); }
  [[nodiscard]] bool stream_is_idle() const;
  /// Marks the place in the stream that `is_behind` asks about.
  void mark_collective();

 private:
  template <class Handle>
  using Owner = std::unique_ptr<std::remove_pointer_t<Handle>, cudaError_t (*)(Handle)>;

  void launch(const void* kernel, oracle::Job job, void* summary);
  void wait() const;

  cudaError_t probe_ = cudaSuccess;
  int device_count_ = 0;
  int device_ = 0;
  unsigned most_blocks_ = 1;
  Owner<cudaStream_t> stream_{nullptr, cudaStreamDestroy};
  Owner<cudaEvent_t> mark_{nullptr, cudaEventDestroy};
  Owner<void*> staging_{nullptr, cudaFreeHost};
  Owner<void*> summary_{nullptr, cudaFree};
  std::atomic<bool> marked_ = false;
};

}  // namespace dtest
