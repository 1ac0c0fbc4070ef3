#include "platform/pool.hpp"

#include <algorithm>
#include <bit>

#include <fmt/format.h>

namespace dtest {
namespace {

constexpr std::size_t largest_request = std::size_t{1} << 60;

/// Keeps a sweep over ever larger buffers from holding on to all the smaller ones.
constexpr std::size_t most_cached = std::size_t{96} << 20;

/// Eight sizes between two powers of two, so at most an eighth is wasted.
std::size_t rounded_up(std::size_t bytes) {
  const std::size_t step = std::max<std::size_t>(std::bit_floor(bytes) / 8, 4096);
  return (bytes / step + 1) * step;
}

}  // namespace

Pool::Pool(std::function<void*(std::size_t)> obtain, std::function<void(void*)> give_back)
    : obtain_(std::move(obtain)), give_back_(std::move(give_back)) {}

Pool::~Pool() { free_cached(); }

Memory Pool::allocate(std::size_t bytes) {
  const std::scoped_lock lock{mutex_};
  std::size_t capacity = rounded_up(std::min(bytes, largest_request));
  void* block = nullptr;
  if (const auto fit = cache_.lower_bound(capacity); fit != cache_.end() && fit->first <= 2 * capacity) {
    std::tie(capacity, block) = *fit;
    cache_.erase(fit);
    stats_.cached -= capacity;
  } else if (bytes < largest_request) {
    if (stats_.cached <= most_cached) block = obtain_(capacity);
    if (block == nullptr) {
      free_cached();
      block = obtain_(capacity);
    }
  }
  if (block == nullptr) {
    throw Error(
        fmt::format("out of memory: {} bytes were asked for, with {} already in use", bytes, stats_.current));
  }
  const std::uint64_t number = next_number_++;
  held_[number] = bytes;
  stats_.current += bytes;
  stats_.peak = std::max(stats_.peak, stats_.current);

  return Memory{
      {block, [pool = shared_from_this(), bytes, capacity, number, generation = generation_](void* released) {
         const std::scoped_lock release_lock{pool->mutex_};
         pool->stats_.current -= bytes;
         pool->held_.erase(number);
         if (generation != pool->generation_) return;
         pool->cache_.emplace(capacity, released);
         pool->stats_.cached += capacity;
       }}};
}

void Pool::empty_cache() {
  const std::scoped_lock lock{mutex_};
  free_cached();
}

MemoryStats Pool::stats() const {
  const std::scoped_lock lock{mutex_};
  return stats_;
}

void Pool::reset_peak() {
  const std::scoped_lock lock{mutex_};
  stats_.peak = stats_.current;
}

std::uint64_t Pool::next_number() const {
  const std::scoped_lock lock{mutex_};
  return next_number_;
}

std::size_t Pool::bytes_held_since(std::uint64_t number) const {
  const std::scoped_lock lock{mutex_};
  std::size_t bytes = 0;
  for (auto entry = held_.lower_bound(number); entry != held_.end(); ++entry) bytes += entry->second;
  return bytes;
}

void Pool::excuse_since(std::uint64_t number) {
  const std::scoped_lock lock{mutex_};
  held_.erase(held_.lower_bound(number), held_.end());
}

bool Pool::is_released(const void* address) const {
  const std::scoped_lock lock{mutex_};
  return std::ranges::any_of(cache_, [&](const auto& entry) {
    return reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(entry.second) <
           entry.first;
  });
}

void Pool::retire_blocks_in_use() {
  const std::scoped_lock lock{mutex_};
  ++generation_;
}

void Pool::free_cached() {
  for (const auto& [capacity, block] : cache_) give_back_(block);
  cache_.clear();
  stats_.cached = 0;
}

}  // namespace dtest
