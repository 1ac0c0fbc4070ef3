// Host memory between inaccessible pages. An access that they stop is noted and then allowed, so the run goes
// on.
#pragma once

#include <atomic>
#include <cstddef>
#include <limits>

namespace dtest {

class FencedMemory {
 public:
  /// The first access of each kind, as an offset from `data()`.
  struct Accesses {
    static constexpr std::ptrdiff_t none = std::numeric_limits<std::ptrdiff_t>::min();
    std::ptrdiff_t read = none;
    std::ptrdiff_t write = none;
  };

  /// How far the fences reach on each side.
  static constexpr std::size_t reach = std::size_t{64} << 20;

  /// A fence begins at a page, so only one can touch the data: that behind it if `at_end`. Until `close`, a
  /// page on each side is usable too. Throws Error.
  FencedMemory(std::size_t bytes, bool at_end);
  FencedMemory(const FencedMemory&) = delete;
  FencedMemory& operator=(const FencedMemory&) = delete;
  ~FencedMemory();

  [[nodiscard]] std::byte* data() const { return data_; }

  void close(bool read_only);
  Accesses open();
  /// The memory then outlives this object, for a call that may still use it.
  void abandon() { is_abandoned_ = true; }

  /// For the handler of SIGSEGV. True if a fence stopped the access, which can now be made again.
  static bool let_through(void* address);

 private:
  bool note(std::byte* address);

  std::size_t page_;
  std::size_t inside_;  ///< The bytes of the pages that hold the data.
  std::byte* start_ = nullptr;
  std::byte* data_ = nullptr;
  bool is_abandoned_ = false;
  std::atomic<std::byte*> latest_page_ = nullptr;
  std::atomic<std::ptrdiff_t> read_ = Accesses::none;
  std::atomic<std::ptrdiff_t> write_ = Accesses::none;
};

}  // namespace dtest
