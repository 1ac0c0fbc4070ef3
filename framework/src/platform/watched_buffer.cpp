#include "platform/watched_buffer.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "oracle/job.hpp"
#include "platform/pool.hpp"

namespace dtest {
namespace {

constexpr std::size_t margin_bytes = std::size_t{1} << 20;
constexpr std::byte margin_value{0x5a};

/// The guards lie between the buffer and each margin.
std::array<std::ptrdiff_t, 2> margin_offsets(std::size_t bytes) {
  return {-static_cast<std::ptrdiff_t>(margin_bytes + oracle::guard_bytes),
          static_cast<std::ptrdiff_t>(bytes + oracle::guard_bytes)};
}

}  // namespace

WatchedBuffer::WatchedBuffer(Runtime& runtime, std::size_t bytes, bool at_end)
    : runtime_(runtime), bytes_(bytes) {
  if (runtime.name() == "host") {
    data_ = fenced_.emplace(bytes, at_end).data();
    return;
  }
  with_margins_ = runtime.pool().allocate(bytes + 2 * (margin_bytes + oracle::guard_bytes));
  data_ = static_cast<std::byte*>(with_margins_.data()) + margin_bytes + oracle::guard_bytes;
}

void WatchedBuffer::watch(bool is_input) {
  if (fenced_) return fenced_->close(is_input);
  const std::vector<std::byte> margin(margin_bytes, margin_value);
  for (const std::ptrdiff_t offset : margin_offsets(bytes_))
    runtime_.copy_to_device(data_ + offset, margin.data(), margin.size());
}

std::optional<WatchedBuffer::Trespass> WatchedBuffer::inspect() {
  if (fenced_) {
    const auto [read, write] = fenced_->open();
    if (write != FencedMemory::Accesses::none) return Trespass{true, write};
    return read == FencedMemory::Accesses::none ? std::nullopt : std::optional{Trespass{false, read}};
  }
  const std::vector<std::byte> expected(margin_bytes, margin_value);
  std::vector<std::byte> margin(margin_bytes);
  for (const std::ptrdiff_t offset : margin_offsets(bytes_)) {
    runtime_.copy_to_host(margin.data(), data_ + offset, margin.size());
    if (std::memcmp(margin.data(), expected.data(), margin_bytes) != 0)
      return Trespass{true, offset + (std::ranges::mismatch(margin, expected).in1 - margin.begin())};
  }
  return std::nullopt;
}

void WatchedBuffer::abandon() {
  if (fenced_) fenced_->abandon();
}

}  // namespace dtest
