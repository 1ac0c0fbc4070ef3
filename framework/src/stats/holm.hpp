#pragma once

#include <vector>

namespace dtest::stats {

/// Holm's adjusted p-values, in the order given. To reject those of at most alpha is to reject any true
/// hypothesis with a chance of at most alpha, however the tests depend on each other.
std::vector<double> holm(const std::vector<double>& p_values);

}  // namespace dtest::stats
