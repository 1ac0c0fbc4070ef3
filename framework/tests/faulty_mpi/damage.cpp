#include "damage.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <random>

namespace faulty_mpi {

std::span<std::byte> slice(const Call& call, std::span<std::byte> buffer, std::size_t first,
                           std::size_t length) {
  const std::size_t count = buffer.size() / call.width;
  first = std::min(first, count);
  return buffer.subspan(first * call.width, std::min(length, count - first) * call.width);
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
  fill_with_identity(call, slice(call, call.contribution, first, length));
}

void fill_with_identity(const Call& call, std::span<std::byte> part) {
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

void round_the_other_way(std::span<float> values, std::span<const double> true_values) {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double error = true_values[i] - static_cast<double>(values[i]);
    if (std::isfinite(error) && error != 0)
      values[i] = std::nextafter(values[i], error > 0 ? infinity : -infinity);
  }
}

void round_to_float32(const Call& call, std::span<std::byte> part) {
  transform<double>(call, part, [](double x) {
    return std::abs(x) <= static_cast<double>(std::numeric_limits<float>::max())
               ? static_cast<double>(static_cast<float>(x))
               : x;
  });
}

void round_to_bfloat16(const Call& call, std::span<std::byte> part) {
  transform<float>(call, part, [](float x) {
    const std::uint32_t rounded = (std::bit_cast<std::uint32_t>(x) + 0x8000U) & 0xffff0000U;
    return std::isfinite(x) ? std::bit_cast<float>(rounded) : x;
  });
}

bool is_zero(std::span<const std::byte> element) {
  return std::ranges::all_of(element, [](std::byte b) { return b == std::byte{0}; });
}

std::size_t draw(std::size_t bound) {
  thread_local std::mt19937_64 stream{2001};
  return stream() % bound;
}

}  // namespace faulty_mpi
