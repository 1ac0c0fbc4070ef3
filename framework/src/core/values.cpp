#include <dtest/values.hpp>

#include <algorithm>
#include <cmath>

#include "core/format.hpp"
#include "util/hash.hpp"

namespace dtest {
namespace {

u64 nearest_bits(const Format& format, double value) {
  if (format.is_float) return encode_float(format, value);
  const double above = std::ldexp(1, static_cast<int>(format.digits()));
  const double whole = std::isnan(value) ? 0 : std::nearbyint(value);
  return whole >= above ? format.largest : encode(format, std::max(whole, format.is_signed ? -above : 0));
}

double value_of_bits(const Format& format, u64 bits) {
  if (format.is_float) return decode_float(format, bits);
  return format.is_signed ? static_cast<double>(static_cast<std::int64_t>(extend(format, bits)))
                          : static_cast<double>(bits);
}

}  // namespace

Precision precision_of(Dtype dtype) {
  const Format format = format_of(dtype);
  if (!format.is_float) return {};
  return {power_of_two(-static_cast<int>(format.digits())), decode_float(format, 1),
          decode_float(format, format.largest)};
}

double round_to(Dtype dtype, double value) {
  const Format format = format_of(dtype);
  return value_of_bits(format, nearest_bits(format, value));
}

std::vector<double> random_values(Dtype dtype, std::size_t count, std::uint64_t seed, double low,
                                  double high) {
  std::vector<double> values(count);
  for (std::size_t i = 0; i < count; ++i)
    values[i] =
        round_to(dtype, std::lerp(low, high, static_cast<double>(combine(mix64(seed), i) >> 11) * 0x1p-53));
  return values;
}

std::vector<double> read_values(View view) {
  const Format format = format_of(view.dtype);
  std::vector<double> values(view.count);
  for (std::size_t i = 0; i < view.count; ++i) values[i] = value_of_bits(format, load(format, view.data, i));
  return values;
}

void write_values(View view, const double* values) {
  const Format format = format_of(view.dtype);
  for (std::size_t i = 0; i < view.count; ++i) store(format, view.data, i, nearest_bits(format, values[i]));
}

}  // namespace dtest
