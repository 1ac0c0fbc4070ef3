#pragma once

// The kinds of harm that several faults share. Ranges count elements, and are cut to fit the buffer.

#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>

#include "call.hpp"

namespace faulty_mpi {

inline constexpr std::size_t kib = 1024;
inline constexpr std::size_t mib = 1024 * kib;
inline constexpr std::size_t to_end = SIZE_MAX;

std::span<std::byte> slice(const Call& call, std::span<std::byte> buffer, std::size_t first,
                           std::size_t length);

/// The output keeps what it held before the call.
void leave_unwritten(Call& call, std::size_t first, std::size_t length);
void leave_last_unwritten(Call& call);

/// The output holds this rank's own input, as if no peer's data had arrived.
void leave_unreduced(Call& call, std::size_t first, std::size_t length);
void leave_last_unreduced(Call& call);

/// This rank contributes the op's identity. It knows none for a user's op, and then contributes zero.
void withhold(Call& call, std::size_t first, std::size_t length);
void fill_with_identity(const Call& call, std::span<std::byte> part);

/// Moves each rounded value one step towards the true one, so that no error bound can object.
void round_the_other_way(std::span<float> values, std::span<const double> true_values);

/// These change only float64 and only float32.
void round_to_float32(const Call& call, std::span<std::byte> part);
void round_to_bfloat16(const Call& call, std::span<std::byte> part);

bool is_zero(std::span<const std::byte> element);

/// a + b, wrapping for integers.
template <class T>
T add(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    return a + b;
  } else {
    return static_cast<T>(static_cast<std::uint64_t>(a) + static_cast<std::uint64_t>(b));
  }
}

/// The next number below `bound` from a stream that is the same in every run.
std::size_t draw(std::size_t bound);

}  // namespace faulty_mpi
