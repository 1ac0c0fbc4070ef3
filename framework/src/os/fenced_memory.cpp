#include "os/fenced_memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include <dtest/types.hpp>

namespace dtest {
namespace {

/// A signal handler can take no lock.
std::array<std::atomic<FencedMemory*>, 256> closed_fences;

bool replace_fence(FencedMemory* old, FencedMemory* fresh) {
  return std::ranges::any_of(closed_fences, [&](std::atomic<FencedMemory*>& slot) {
    FencedMemory* expected = old;
    return slot.load() == old && slot.compare_exchange_strong(expected, fresh);
  });
}

void protect(std::byte* start, std::size_t bytes, int access) {
  if (mprotect(start, bytes, access) != 0) throw Error("out of memory: a buffer's pages cannot be protected");
}

}  // namespace

FencedMemory::FencedMemory(std::size_t bytes, bool at_end)
    : page_(static_cast<std::size_t>(sysconf(_SC_PAGESIZE))), inside_((bytes + page_ - 1) / page_ * page_) {
  void* const mapped = mmap(nullptr, reach + inside_ + reach, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) throw Error("out of memory: there are no addresses for a buffer's fences");
  start_ = static_cast<std::byte*>(mapped);
  data_ = start_ + reach + (at_end ? inside_ - bytes : 0);
  open();
}

FencedMemory::~FencedMemory() {
  replace_fence(this, nullptr);
  if (is_abandoned_) {
    mprotect(start_ + reach - page_, inside_ + 2 * page_, PROT_READ | PROT_WRITE);
  } else {
    munmap(start_, reach + inside_ + reach);
  }
}

void FencedMemory::close(bool read_only) {
  if (!replace_fence(nullptr, this)) throw Error("at most 256 buffers can be watched at a time");
  latest_page_ = nullptr;
  protect(start_, reach, PROT_NONE);
  protect(start_ + reach + inside_, reach, PROT_NONE);
  if (read_only) protect(start_ + reach, inside_, PROT_READ);
}

FencedMemory::Accesses FencedMemory::open() {
  protect(start_ + reach - page_, inside_ + 2 * page_, PROT_READ | PROT_WRITE);
  replace_fence(this, nullptr);
  return {read_.exchange(Accesses::none), write_.exchange(Accesses::none)};
}

// A page first becomes readable. If the access then faults again, it is a write.
bool FencedMemory::note(std::byte* address) {
  if (address < start_ || address >= start_ + reach + inside_ + reach) return false;
  std::byte* const page = address - static_cast<std::size_t>(address - start_) % page_;
  const bool is_readable = page >= start_ + reach && page < start_ + reach + inside_;
  const bool writes = latest_page_.exchange(page) == page || is_readable;
  std::ptrdiff_t unset = Accesses::none;
  (writes ? write_ : read_).compare_exchange_strong(unset, address - data_);
  return mprotect(page, page_, writes ? PROT_READ | PROT_WRITE : PROT_READ) == 0;
}

bool FencedMemory::let_through(void* address) {
  return std::ranges::any_of(closed_fences, [&](FencedMemory* fence) {
    return fence != nullptr && fence->note(static_cast<std::byte*>(address));
  });
}

}  // namespace dtest
