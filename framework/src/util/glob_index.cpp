#include "util/glob_index.hpp"

#include <algorithm>

#include "util/text.hpp"

namespace dtest {
namespace {

std::uint64_t edge_key(std::uint32_t node, char byte) {
  return std::uint64_t{node} << 8 | static_cast<unsigned char>(byte);
}

std::vector<std::string_view> stretches_of(std::string_view glob) {
  std::vector<std::string_view> stretches;
  for (const std::string_view part : split(glob, '*')) {
    for (const std::string_view stretch : split(part, '?')) {
      if (!stretch.empty()) stretches.push_back(stretch);
    }
  }
  return stretches;
}

}  // namespace

GlobIndex::GlobIndex(const std::vector<std::string>& globs) {
  std::unordered_map<std::string_view, std::size_t> uses;
  for (const std::string& glob : globs) {
    for (const std::string_view stretch : stretches_of(glob)) ++uses[stretch];
  }
  for (std::size_t number = 0; number < globs.size(); ++number) {
    const std::vector<std::string_view> stretches = stretches_of(globs[number]);
    const auto rarest = std::ranges::min_element(stretches, {}, [&](std::string_view stretch) {
      return std::pair{uses.at(stretch), -std::ssize(stretch)};
    });
    std::uint32_t node = 0;
    for (const char byte : rarest == stretches.end() ? std::string_view{} : *rarest) {
      node = edges_.try_emplace(edge_key(node, byte), globs_at_.size()).first->second;
      if (node == globs_at_.size()) globs_at_.emplace_back();
    }
    globs_at_[node].push_back(number);
  }
}

std::vector<std::size_t> GlobIndex::candidates(std::string_view text) const {
  std::vector<std::size_t> found = globs_at_.front();
  for (; !text.empty() && !edges_.empty(); text.remove_prefix(1)) {
    std::uint32_t node = 0;
    for (const char byte : text) {
      const auto edge = edges_.find(edge_key(node, byte));
      if (edge == edges_.end()) break;
      node = edge->second;
      found.insert(found.end(), globs_at_[node].begin(), globs_at_[node].end());
    }
  }
  std::ranges::sort(found);
  found.erase(std::ranges::unique(found).begin(), found.end());
  return found;
}

}  // namespace dtest
