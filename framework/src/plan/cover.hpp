#pragma once

#include <cstddef>
#include <vector>

namespace dtest {

struct Dimension {
  std::size_t size = 0;
  bool spread = false;
};

/// Rows of one index for each dimension. They hold every combination of the dimensions that are not spread,
/// and every pair of indices of any two dimensions. The same on every machine.
std::vector<std::vector<std::size_t>> cover(const std::vector<Dimension>& dimensions);

}  // namespace dtest
