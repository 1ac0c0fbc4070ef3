#include "damage.hpp"

#include <algorithm>
#include <limits>
#include <random>

namespace faulty_mpi {

std::span<std::byte> slice(const Call& call, std::span<std::byte> buffer, std::size_t first,
                           std::size_t length) {
  first = std::min(first, call.count);
  return buffer.subspan(first * call.width, std::min(length, call.count - first) * call.width);
}

void leave_unwritten(Call& call, std::size_t first, std::size_t length) {
  std::ranges::copy(slice(call, call.old_output, first, length),
                    slice(call, call.output, first, length).begin());
}

void leave_last_unwritten(Call& call) { leave_unwritten(call, call.count - 1, 1); }

void leave_unreduced(Call& call, std::size_t first, std::size_t length) {
  std::ranges::copy(slice(call, call.old_input, first, length),
                    slice(call, call.output, first, length).begin());
}

void leave_last_unreduced(Call& call) { leave_unreduced(call, call.count - 1, 1); }

void withhold(Call& call, std::size_t first, std::size_t length) {
  const auto part = slice(call, call.contribution, first, length);
  std::ranges::fill(part, std::byte{0});
  const auto identity = [&]<class T>(T zero) {
    if (call.op == MPI_PROD) return T{1};
    if (call.op == MPI_MIN) return std::numeric_limits<T>::max();
    if (call.op == MPI_MAX) return std::numeric_limits<T>::lowest();
    return zero;
  };
  transform_integers(call, part, identity);
  transform_floats(call, part, identity);
}

bool is_zero(std::span<const std::byte> element) {
  return std::ranges::all_of(element, [](std::byte b) { return b == std::byte{0}; });
}

std::size_t draw(std::size_t bound) {
  thread_local std::mt19937_64 stream{2001};
  return stream() % bound;
}

}  // namespace faulty_mpi
