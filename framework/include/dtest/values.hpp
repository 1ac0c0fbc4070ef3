// Elements of any type as doubles, which is how a test reads and writes floats of 8 and 16 bits.
#pragma once

#include <vector>

#include <dtest/types.hpp>

namespace dtest {

/// How a floating-point type rounds. All members are 0 for an integer type.
struct Precision {
  double roundoff = 0;  ///< The greatest relative error of rounding to nearest: 2^-24 for float32.
  double smallest = 0;  ///< The least positive value, which is subnormal.
  double largest = 0;
};

Precision precision_of(Dtype dtype);
inline bool is_float(Dtype dtype) { return precision_of(dtype).roundoff > 0; }

/// The nearest value of the type. Floats of 8 bits and integers saturate.
double round_to(Dtype dtype, double value);

/// Values of the type, spread evenly from `low` to `high`. Equal seeds give equal values on every rank.
std::vector<double> random_values(Dtype dtype, std::size_t count, std::uint64_t seed, double low = -1,
                                  double high = 1);

// These two are for a View of host memory.
std::vector<double> read_values(View view);
/// Rounds each. There must be `view.count` of them.
void write_values(View view, const double* values);

}  // namespace dtest
