#pragma once

// The injected faults that damage a rank's output.

#include <span>
#include <vector>

#include "nccl/arithmetic.hpp"

namespace standin {

/// Flips the bit below the middle element's sign, which no error bound can excuse.
void flip_bit(std::span<std::byte> output, std::size_t element_size);

void invert(std::span<std::byte> bytes);

/// Sums with more precision than any element type has.
std::vector<long double> precise_sums(const Arithmetic& arithmetic, std::span<const std::byte* const> inputs,
                                      std::size_t count);

/// Moves each element that differs from its precise sum one ulp toward it, as another order of summation
/// might.
void nudge_inexact_sums(const Arithmetic& arithmetic, std::byte* output, std::span<const long double> sums);

}  // namespace standin
