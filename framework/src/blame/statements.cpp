#include "blame/statements.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "util/text.hpp"

namespace dtest {
namespace {

std::vector<int> ranks_of(const std::vector<const Statements::Statement*>& statements) {
  std::vector<int> ranks;
  for (const auto* statement : statements)
    ranks.insert(ranks.end(), statement->ranks.begin(), statement->ranks.end());
  std::ranges::sort(ranks);
  ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
  return ranks;
}

std::vector<const Statements::Statement*> pointers_to(const std::vector<Statements::Statement>& statements) {
  std::vector<const Statements::Statement*> pointers;
  pointers.reserve(statements.size());
  for (const auto& statement : statements) pointers.push_back(&statement);
  return pointers;
}

}  // namespace

void Statements::add(int rank, const std::string& text) {
  const auto [place, is_new] = places_.try_emplace(text, statements_.size());
  if (is_new) statements_.push_back({text, {}});
  std::vector<int>& ranks = statements_[place->second].ranks;
  if (ranks.empty() || ranks.back() != rank) ranks.push_back(rank);
}

std::vector<int> Statements::ranks() const { return ranks_of(pointers_to(statements_)); }

const Statements::Statement* Statements::majority(std::size_t voters) const {
  const auto found =
      std::ranges::find_if(statements_, [&](const Statement& s) { return 2 * s.ranks.size() > voters; });
  return found == statements_.end() ? nullptr : &*found;
}

std::vector<int> Statements::dissenters() const {
  const Statement* most = majority(ranks().size());
  if (most == nullptr) return {};
  auto others = pointers_to(statements_);
  std::erase(others, most);
  return ranks_of(others);
}

std::string Statements::render(const std::vector<RankInfo>& ranks, std::size_t most_shown) const {
  auto shown = pointers_to(statements_);
  std::string rest;
  if (shown.size() > most_shown) {
    std::ranges::stable_sort(shown, {}, [](const Statement* statement) { return statement->ranks.size(); });
    rest = fmt::format(
        "\n{}: {} not shown",
        name_ranks(ranks_of({shown.begin() + static_cast<std::ptrdiff_t>(most_shown), shown.end()})),
        counted(shown.size() - most_shown, "other message"));
    shown.resize(most_shown);
  }
  std::vector<std::string> lines;
  lines.reserve(shown.size());
  for (const Statement* statement : shown) {
    lines.push_back(
        fmt::format("{}: {}", introduce(statement->ranks, ranks), indented(statement->text, "  ")));
  }
  return fmt::format("{}{}", fmt::join(lines, "\n"), rest);
}

}  // namespace dtest
