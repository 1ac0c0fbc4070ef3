#include "nccl/wrong_data.hpp"

#include <bit>
#include <cmath>
#include <cstring>

namespace standin {

static_assert(std::endian::native == std::endian::little);

void flip_bit(std::span<std::byte> output, std::size_t element_size) {
  const std::size_t middle = output.size() / element_size / 2;
  output[(middle + 1) * element_size - 1] ^= std::byte{0x40};
}

void invert(std::span<std::byte> bytes) {
  for (std::byte& byte : bytes) byte = ~byte;
}

std::vector<long double> precise_sums(const Arithmetic& arithmetic, std::span<const std::byte* const> inputs,
                                      std::size_t count) {
  std::vector<long double> sums(count);
  for (const std::byte* input : inputs) {
    for (std::size_t i = 0; i < count; ++i) sums[i] += arithmetic.value(input + i * arithmetic.element_size);
  }
  return sums;
}

void nudge_inexact_sums(const Arithmetic& arithmetic, std::byte* output, std::span<const long double> sums) {
  for (std::size_t i = 0; i < sums.size(); ++i) {
    std::byte* element = output + i * arithmetic.element_size;
    const long double got = arithmetic.value(element);
    if (got == sums[i] || got == 0 || !std::isfinite(got)) continue;
    std::uint64_t bits = 0;
    std::memcpy(&bits, element, arithmetic.element_size);
    bits = (got < sums[i]) == (got > 0) ? bits + 1 : bits - 1;
    // Past the largest finite value there is no neighbour.
    if (std::isfinite(arithmetic.value(reinterpret_cast<const std::byte*>(&bits)))) {
      std::memcpy(element, &bits, arithmetic.element_size);
    }
  }
}

}  // namespace standin
