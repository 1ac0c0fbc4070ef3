// What a test body talks to: the ranks of its case, their communicator and their memory.
#pragma once

#include <mpi.h>

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <dtest/platform.hpp>
#include <dtest/types.hpp>

namespace dtest {

namespace detail {
class CaseContext;
}

/// Owns elements in the platform's memory, and converts to a View of them.
template <Element T>
class Buffer {
 public:
  Buffer(Memory memory, std::size_t count) : memory_(std::move(memory)), count_(count) {}

  [[nodiscard]] T* data() const { return static_cast<T*>(memory_.data()); }
  [[nodiscard]] std::size_t size() const { return count_; }
  [[nodiscard]] View view() const { return {data(), count_, dtype_of<T>()}; }
  operator View() const { return view(); }

 private:
  Memory memory_;
  std::size_t count_;
};

/// Valid while its case runs, on the thread that runs it.
///
/// Before each collective the ranks check that they make the same call. If they do not, or one has left the
/// test, the call throws an exception that is no std::exception, and so does every later one.
class World {
 public:
  explicit World(detail::CaseContext& context) : context_(context) {}
  World(const World&) = delete;
  World& operator=(const World&) = delete;

  /// Within the ranks of this case.
  [[nodiscard]] int rank() const;
  [[nodiscard]] int size() const;

  /// The same ranks, on a communicator that dtest itself never uses. Do not free it.
  [[nodiscard]] MPI_Comm mpi() const;

  /// "nccl" or "mpi".
  [[nodiscard]] std::string_view backend() const;
  [[nodiscard]] Platform& platform() const;

  void barrier(Place place = Place{});

  /// Complete when it returns. A call that the backend does not support skips the case.
  void all_reduce(View input, View output, Op op, Place place = Place{});
  void all_reduce(View data, Op op, Place place = Place{}) { all_reduce(data, data, op, place); }

  /// Ends the case as skipped. Every rank must.
  [[noreturn]] void skip(const std::string& reason);

  /// Uninitialised.
  template <Element T>
  [[nodiscard]] Buffer<T> allocate(std::size_t count) const {
    return {allocate_elements(count, sizeof(T)), count};
  }

  template <Element T>
  [[nodiscard]] Buffer<T> upload(const std::vector<T>& values) const {
    Buffer<T> buffer = allocate<T>(values.size());
    platform().copy_to_device(buffer.data(), values.data(), values.size() * sizeof(T));
    return buffer;
  }

  template <Element T>
  [[nodiscard]] std::vector<T> download(const Buffer<T>& buffer) const {
    std::vector<T> values(buffer.size());
    platform().copy_to_host(values.data(), buffer.data(), values.size() * sizeof(T));
    return values;
  }

 private:
  friend class Trial;

  [[nodiscard]] Memory allocate_elements(std::size_t count, std::size_t size) const;

  detail::CaseContext& context_;
};

}  // namespace dtest
