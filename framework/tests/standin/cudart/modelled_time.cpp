#include "cudart/modelled_time.hpp"

#include <atomic>
#include <cstdint>

namespace standin {
namespace {

std::atomic<std::int64_t> nanoseconds_spent = 0;

}  // namespace

std::chrono::nanoseconds modelled_time() { return std::chrono::nanoseconds(nanoseconds_spent); }

void spend_time(std::chrono::nanoseconds time) { nanoseconds_spent += time.count(); }

void spend_time_on_bytes(std::size_t bytes) {
  constexpr std::size_t bytes_per_nanosecond = 2000;
  nanoseconds_spent += static_cast<std::int64_t>(bytes / bytes_per_nanosecond);
}

}  // namespace standin
