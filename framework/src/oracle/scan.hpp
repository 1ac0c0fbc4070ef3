// The result of a scan. Its inputs have the exact pattern, so every partial result is representable.
#pragma once

#include <dtest/calls.hpp>

#include "core/format.hpp"

namespace dtest::oracle {

/// For sum, prod, min and max.
DTEST_HD inline u64 reduce_exactly(const Format& format, Op op, u64 left, u64 right) {
  if (format.is_float) {
    const double a = decode_float(format, left);
    const double b = decode_float(format, right);
    if (op == Op::sum || op == Op::prod) return encode_float(format, op == Op::sum ? a + b : a * b);
    return (a < b) == (op == Op::min) ? left : right;
  }
  if (op == Op::sum || op == Op::prod) return (op == Op::sum ? left + right : left * right) & format.mask();
  const u64 sign = format.is_signed ? format.sign_bit() : 0;
  return ((left ^ sign) < (right ^ sign)) == (op == Op::min) ? left : right;
}

/// What `rank` gets for one element, to which each rank gives `input(rank)`.
template <class Input>
DTEST_HD inline u64 scanned(const Format& format, Collective collective, Op op, u32 rank, Input input) {
  const u32 end = collective == Collective::scan ? rank + 1 : rank;
  u64 result = input(0);
  for (u32 next = 1; next < end; ++next) result = reduce_exactly(format, op, result, input(next));
  return result;
}

}  // namespace dtest::oracle
