// Greedy: each free index takes the value whose pairs with the rest of its row have been used least.
#include "plan/cover.hpp"

#include <algorithm>
#include <limits>

#include "util/hash.hpp"

namespace dtest {
namespace {

using Row = std::vector<std::size_t>;
constexpr std::size_t unset = std::numeric_limits<std::size_t>::max();

class Covering {
 public:
  explicit Covering(const std::vector<Dimension>& dimensions) : dimensions_(dimensions) {
    for (std::size_t a = 0; a < dimensions.size(); ++a) {
      for (std::size_t b = 0; b < dimensions.size(); ++b) {
        uses_.emplace_back(a < b && tracks(a, b) ? dimensions[a].size * dimensions[b].size : 0);
      }
    }
    Row row(dimensions.size(), unset);
    multiply(row, 0);
    for (std::size_t a = 0; a < dimensions.size(); ++a) {
      for (std::size_t b = a + 1; b < dimensions.size(); ++b) {
        if (tracks(a, b)) add_missing_pairs(a, b);
      }
    }
  }

  std::vector<Row> rows() && { return std::move(rows_); }

 private:
  /// Multiplying covers the pairs of two plain dimensions.
  [[nodiscard]] bool tracks(std::size_t a, std::size_t b) const {
    return dimensions_[a].spread || dimensions_[b].spread;
  }

  unsigned& uses(const Row& row, std::size_t one, std::size_t other) {
    const auto [a, b] = std::minmax(one, other);
    return uses_[a * dimensions_.size() + b][row[a] * dimensions_[b].size + row[b]];
  }

  void multiply(Row& row, std::size_t next) {
    // Spread dimensions alone get their rows from their pairs, unless there is just one.
    const bool sampled = next < row.size() && dimensions_[next].spread && row.size() > 1;
    if (next == row.size()) return add(row);
    if (sampled) return multiply(row, next + 1);
    for (row[next] = 0; row[next] < dimensions_[next].size; ++row[next]) multiply(row, next + 1);
  }

  void add_missing_pairs(std::size_t a, std::size_t b) {
    Row row(dimensions_.size(), unset);
    for (row[a] = 0; row[a] < dimensions_[a].size; ++row[a]) {
      for (row[b] = 0; row[b] < dimensions_[b].size; ++row[b]) {
        if (uses(row, a, b) == 0) add(row);
      }
    }
  }

  /// Pairs that were never used count far more than an even spread. A hash breaks ties, or the spread
  /// dimensions would move in step with each other.
  u64 cost(const Row& row, std::size_t dimension) {
    u64 total = 0;
    for (std::size_t other = 0; other < row.size(); ++other) {
      if (other == dimension || row[other] == unset || !tracks(dimension, other)) continue;
      const u64 count = uses(row, dimension, other);
      total += count == 0 ? 0 : count + (u64{1} << 24);
    }
    return (total << 8) | (mix64((rows_.size() << 32) + (dimension << 24) + row[dimension]) >> 56);
  }

  void add(Row row) {
    for (std::size_t dimension = 0; dimension < row.size(); ++dimension) {
      if (row[dimension] != unset) continue;
      std::pair best{std::numeric_limits<u64>::max(), unset};
      for (row[dimension] = 0; row[dimension] < dimensions_[dimension].size; ++row[dimension]) {
        best = std::min(best, {cost(row, dimension), row[dimension]});
      }
      row[dimension] = best.second;
    }
    for (std::size_t a = 0; a < row.size(); ++a) {
      for (std::size_t b = a + 1; b < row.size(); ++b) {
        if (tracks(a, b)) ++uses(row, a, b);
      }
    }
    rows_.push_back(std::move(row));
  }

  const std::vector<Dimension>& dimensions_;
  std::vector<std::vector<unsigned>> uses_;
  std::vector<Row> rows_;
};

}  // namespace

std::vector<std::vector<std::size_t>> cover(const std::vector<Dimension>& dimensions) {
  if (std::ranges::count(dimensions, 0U, &Dimension::size) > 0) return {};
  return Covering{dimensions}.rows();
}

}  // namespace dtest
