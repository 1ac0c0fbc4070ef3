#pragma once

#include <algorithm>
#include <atomic>
#include <memory>
#include <vector>

#include <cuda_runtime_api.h>

#include "platform/registry.hpp"
#include "platform/vendor.hpp"

namespace dtest {

// Each fills in its part of the monitor's DeviceTracer, or does nothing in a build without its headers.
namespace monitor::cupti {
void install();
}
namespace monitor::nvtx {
void install();
}

/// Throws LibraryError, or DeviceLost for an error that only a new process clears.
void check_cuda(cudaError_t result, const char* call);

class CudaRuntime final : public Runtime {
 public:
  CudaRuntime();

  [[nodiscard]] std::string_view name() const override { return gpu_vendor.platform; }
  [[nodiscard]] std::string_view visibility_variable() const override {
    return gpu_vendor.visibility_variable;
  }
  [[nodiscard]] int device_count() const override { return device_count_; }
  [[nodiscard]] DeviceProperties properties(int device) const override;
  [[nodiscard]] int current_device() const override;
  void select_device(int device) override;
  void synchronize() override;
  void copy_to_device(void* device, const void* host, std::size_t bytes) override;
  void copy_to_host(void* host, const void* device, std::size_t bytes) override;

  [[nodiscard]] Unavailable why_unavailable() const override;
  [[nodiscard]] std::map<std::string, std::string> versions() const override;
  void bind(int device, int neighbours) override;
  void fill(const oracle::Job& job) override;
  void queue_fill(const oracle::Job& job) override;
  oracle::Summary verify(const oracle::Job& job) override;
  [[nodiscard]] bool is_behind() const override;
  void settle() override;

  void set_group_size(int ranks) override {
    sharers_ = static_cast<std::size_t>(std::min(ranks, neighbours_));
  }
  [[nodiscard]] std::size_t available_memory() const override;

  [[nodiscard]] Shared allocate_shared(std::size_t bytes) override;
  [[nodiscard]] Memory map_shared(const std::string& handle, std::size_t bytes) override;

  // In cuda_streams.cpp.
  [[nodiscard]] bool has_streams() const override { return true; }
  [[nodiscard]] void* stream(int number) override { return native_stream(number); }
  void make_wait(int waiting, int awaited) override;
  void queue_copy(void* to, const void* from, std::size_t bytes, int stream) override;
  void queue_delay(double seconds, int stream) override;
  [[nodiscard]] bool is_idle() const override;
  [[nodiscard]] Captured capture(const std::function<void()>& body) override;
  void launch_graph(void* graph, int stream) override;
  void mark_collective(int stream) override;
  [[nodiscard]] Memory allocate_pinned(std::size_t bytes) override;
  void start_clock() override;
  void stop_clock() override;
  [[nodiscard]] double clock_microseconds() const override;
  void mark_lap() override;
  [[nodiscard]] std::vector<double> take_laps() override;

 private:
  template <class Handle>
  using Owner = std::unique_ptr<std::remove_pointer_t<Handle>, cudaError_t (*)(Handle)>;

  void fill_with_poison(void* block, std::size_t bytes) override;
  void launch(const void* kernel, oracle::Job job, void* summary);
  void wait() const;
  cudaStream_t native_stream(int number);
  [[nodiscard]] cudaStream_t own_stream() const { return streams_.front().get(); }

  cudaError_t probe_ = cudaSuccess;
  int device_count_ = 0;
  int device_ = 0;
  unsigned most_blocks_ = 1;
  int neighbours_ = 1;
  std::size_t sharers_ = 1;
  std::vector<Owner<cudaStream_t>> streams_;
  Owner<cudaEvent_t> order_{nullptr, cudaEventDestroy};
  Owner<cudaEvent_t> mark_{nullptr, cudaEventDestroy};
  Owner<cudaEvent_t> start_event_{nullptr, cudaEventDestroy};
  Owner<cudaEvent_t> stop_event_{nullptr, cudaEventDestroy};
  std::vector<Owner<cudaEvent_t>> lap_events_;
  std::size_t marked_laps_ = 0;  ///< The events after so many wait to be used again.
  Owner<void*> staging_{nullptr, cudaFreeHost};
  Owner<void*> poison_{nullptr, cudaFreeHost};
  /// Apart from the others, where a collective may be waiting for its peers.
  Owner<cudaStream_t> poison_stream_{nullptr, cudaStreamDestroy};
  Owner<void*> summary_{nullptr, cudaFree};
  std::atomic<bool> marked_ = false;
};

}  // namespace dtest
