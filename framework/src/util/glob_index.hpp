// Finds the few of many globs that could match a text, in a time that does not grow with the others.
#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

namespace dtest {

/// Each glob is filed under one of its stretches without a wildcard: the one that the fewest others have.
class GlobIndex {
 public:
  GlobIndex() = default;
  explicit GlobIndex(const std::vector<std::string>& globs);

  /// The numbers of the globs whose stretch is in `text`, ascending.
  [[nodiscard]] std::vector<std::size_t> candidates(std::string_view text) const;

 private:
  /// A trie. A key is a node and a byte, and its value the node that follows; the root is 0.
  std::unordered_map<std::uint64_t, std::uint32_t> edges_;
  std::vector<std::vector<std::size_t>> globs_at_ = std::vector<std::vector<std::size_t>>(1);
};

}  // namespace dtest
