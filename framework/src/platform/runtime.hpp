// A platform as the framework sees it: the public part, plus binding and the oracle.
#pragma once

#include <functional>

#include <map>
#include <string>

#include <dtest/platform.hpp>

#include "oracle/job.hpp"
#include "platform/pool.hpp"

namespace dtest {

class Runtime : public Platform {
 public:
  /// Why no device can be used; an empty `cause` if one can.
  struct Trouble {
    std::string cause;
    bool maybe_no_gpu = false;  ///< A machine without a GPU gives the same answer.
  };

  [[nodiscard]] virtual Trouble trouble() const { return {}; }
  [[nodiscard]] virtual std::map<std::string, std::string> versions() const { return {}; }

  /// Makes `device` this rank's own. `neighbours` ranks, this one included, share its memory.
  virtual void bind(int device, int neighbours) = 0;
  /// At most so many ranks are at work in the next case.
  virtual void set_group_size(int ranks) = 0;

  /// Both are complete when they return.
  virtual void fill(const oracle::Job& job) = 0;
  virtual oracle::Summary verify(const oracle::Job& job) = 0;
  /// Complete only for later work in stream 0.
  virtual void queue_fill(const oracle::Job& job) { fill(job); }

  // Queued work, with the rank's own device current. Streams go by number, and dtest's own work is in stream
  // 0. The host has no streams: it does everything at once.
  [[nodiscard]] virtual bool has_streams() const { return false; }
  [[nodiscard]] virtual void* stream(int /*number*/) { return nullptr; }
  virtual void make_wait(int /*waiting*/, int /*awaited*/) {}
  /// Either side may be pinned memory.
  virtual void queue_copy(void* to, const void* from, std::size_t bytes, int stream) = 0;
  virtual void queue_delay(double /*seconds*/, int /*stream*/) {}
  [[nodiscard]] virtual bool is_idle() const { return true; }
  /// A graph of what `body` queues in stream 0.
  [[nodiscard]] virtual std::shared_ptr<void> capture(const std::function<void()>& /*body*/) {
    return nullptr;
  }
  virtual void launch_graph(void* /*graph*/, int /*stream*/) {}
  /// Host memory that the device can copy without help.
  [[nodiscard]] virtual Memory allocate_pinned(std::size_t bytes) { return allocate(bytes); }
  /// A stopwatch for the work in stream 0. It can be read once the device is idle.
  virtual void start_clock() = 0;
  virtual void stop_clock() = 0;
  [[nodiscard]] virtual double clock_microseconds() const = 0;
  /// Marks the place in a stream that `is_behind` asks about.
  virtual void mark_collective(int /*stream*/) {}

  /// Whether the device has yet to reach the latest mark. The watchdog calls this, from its own thread.
  [[nodiscard]] virtual bool is_behind() const { return false; }

  /// Waits for the rank's own device, and selects it again. Throws if the device refused a test's kernel.
  virtual void settle() {}

  [[nodiscard]] Memory allocate(std::size_t bytes) final;
  void empty_cache() final { pool().empty_cache(); }
  [[nodiscard]] MemoryStats memory_stats() const final { return pool().stats(); }
  void reset_peak_memory() final { pool().reset_peak(); }
  [[nodiscard]] Pool& pool() const;
  void retire_memory_in_use() { pool().retire_blocks_in_use(); }

 protected:
  static constexpr std::uint16_t poison = 0x7fff;

  /// Complete when it returns, and waits for no other work. `bytes` is even.
  virtual void fill_with_poison(void* block, std::size_t bytes) = 0;
  void use_pool(std::shared_ptr<Pool> pool) { pool_ = std::move(pool); }

 private:
  std::shared_ptr<Pool> pool_;
};

std::unique_ptr<Runtime> make_host_runtime();
/// Null in a build without CUDA.
std::unique_ptr<Runtime> make_cuda_runtime();

}  // namespace dtest
