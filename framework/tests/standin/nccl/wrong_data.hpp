#pragma once

// The injected faults that damage a rank's output.

#include <span>
#include <vector>

#include "common/settings.hpp"
#include "nccl/arithmetic.hpp"

namespace standin {

/// Applies flip_bit or stray_write to a finished output, unless it is empty. Ignores other faults.
void damage(FaultKind fault, std::span<std::byte> output, std::size_t element_size);

/// Changes every byte, without a pattern.
void scramble(std::span<std::byte> bytes);

/// Sums with more precision than any element type has.
std::vector<long double> precise_sums(const Arithmetic& arithmetic, std::span<const std::byte* const> inputs,
                                      std::size_t count);

/// Moves each element that differs from its precise sum one ulp toward it, as another order of summation
/// might.
void nudge_inexact_sums(const Arithmetic& arithmetic, std::byte* output, std::span<const long double> sums);

}  // namespace standin
