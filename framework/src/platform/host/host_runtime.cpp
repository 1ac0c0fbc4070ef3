#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>

#include <fmt/format.h>

#include "oracle/host.hpp"
#include "platform/host/memory.hpp"
#include "platform/host/shared_memory.hpp"
#include "platform/host/streams.hpp"
#include "platform/registry.hpp"

namespace dtest {
namespace {

void require_device_zero(int device) {
  if (device != 0)
    throw Error(fmt::format("there is no device {}: the host is one device, number 0", device));
}

void copy(void* to, const void* from, std::size_t bytes) {
  if (bytes > 0) std::memcpy(to, from, bytes);
}

/// In huge pages where the system offers them: touching small ones for the first time costs more than a
/// trial.
void* allocate_block(std::size_t bytes) {
  constexpr std::size_t huge_page = std::size_t{2} << 20;
  void* block = nullptr;
  if (posix_memalign(&block, bytes < huge_page ? 256 : huge_page, bytes) != 0) return nullptr;
  if (bytes >= huge_page) madvise(block, bytes, MADV_HUGEPAGE);
  return block;
}

class HostRuntime final : public Runtime {
 public:
  [[nodiscard]] std::string_view name() const override { return "host"; }
  [[nodiscard]] std::string_view visibility_variable() const override { return ""; }
  [[nodiscard]] int device_count() const override { return 1; }
  [[nodiscard]] int current_device() const override { return 0; }
  void select_device(int device) override { require_device_zero(device); }
  void synchronize() override { streams_.run(); }

  [[nodiscard]] DeviceProperties properties(int device) const override {
    require_device_zero(device);
    return {"host CPU", "", "", physical_memory(), 0};
  }

  void bind(int device, int neighbours) override {
    require_device_zero(device);
    neighbours_ = neighbours;
    set_group_size(neighbours);
    use_allocator([largest = largest_](
                      std::size_t bytes) { return bytes > *largest ? nullptr : allocate_block(bytes); },
                  [](void* block) { std::free(block); });
  }

  void set_group_size(int ranks) override {
    sharers_ = static_cast<std::size_t>(std::min(ranks, neighbours_));
    // Linux grants memory that it lacks, and kills the process later. A trial needs two buffers.
    *largest_ = physical_memory_ / sharers_ / 2;
  }

  [[nodiscard]] std::size_t available_memory() const override {
    return available_host_memory() / sharers_ + memory_stats().cached;
  }

  void queue_copy(void* to, const void* from, std::size_t bytes, int stream) override {
    streams_.is_idle() ? copy(to, from, bytes) : streams_.add([=] { copy(to, from, bytes); }, stream);
  }
  void queue_function(const std::function<void()>& function, int stream) override {
    streams_.add(function, stream);
  }
  void queue_delay(double seconds, int stream) override { streams_.delay(seconds, stream); }
  void make_wait(int waiting, int awaited) override { streams_.make_wait(waiting, awaited); }
  void discard_queued() override { streams_ = {}; }

  void copy_to_device(void* device, const void* host, std::size_t bytes) override {
    synchronize();
    copy(device, host, bytes);
  }
  void copy_to_host(void* host, const void* device, std::size_t bytes) override {
    synchronize();
    copy(host, device, bytes);
  }
  [[nodiscard]] Shared allocate_shared(std::size_t bytes) override { return allocate_shared_memory(bytes); }
  [[nodiscard]] Memory map_shared(const std::string& handle, std::size_t bytes) override {
    return map_shared_memory(handle, bytes);
  }
  [[nodiscard]] Memory allocate_pinned(std::size_t bytes) override { return allocate(bytes); }

  void fill(const oracle::Job& job) override { oracle::fill_on_host(job); }
  oracle::Summary verify(const oracle::Job& job) override { return oracle::verify_on_host(job); }

 private:
  void fill_with_poison(void* block, std::size_t bytes) override {
    std::fill_n(static_cast<std::uint16_t*>(block), bytes / 2, poison);
  }

  HostStreams streams_;
  std::size_t physical_memory_ = physical_memory();
  int neighbours_ = 1;
  std::size_t sharers_ = 1;
  std::shared_ptr<std::atomic<std::size_t>> largest_ = std::make_shared<std::atomic<std::size_t>>();
};

}  // namespace

std::unique_ptr<Runtime> make_host_runtime() { return std::make_unique<HostRuntime>(); }

}  // namespace dtest
