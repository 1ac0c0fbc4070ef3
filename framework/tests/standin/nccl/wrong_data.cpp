#include "nccl/wrong_data.hpp"

#include <bit>
#include <cmath>
#include <cstring>

#include "common/hash.hpp"

namespace standin {

static_assert(std::endian::native == std::endian::little);

void damage(FaultKind fault, std::span<std::byte> output, std::size_t element_size) {
  if (output.empty()) return;
  if (fault == FaultKind::flip_bit) {
    // The bit below the middle element's sign, which no error bound can excuse.
    const std::size_t middle = output.size() / element_size / 2;
    output[(middle + 1) * element_size - 1] ^= std::byte{0x40};
  } else if (fault == FaultKind::stray_write) {
    for (std::byte& byte : std::span(output.data() + output.size(), element_size)) byte = ~byte;
  }
}

void scramble(std::span<std::byte> bytes) {
  for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i] ^= static_cast<std::byte>(1 + mix(i) % 255);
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
