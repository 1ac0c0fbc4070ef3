// Folding what many ranks say into a few lines.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/result.hpp"

namespace dtest {

/// Texts, each with the ranks that said it, in the order of first appearance. Add ranks in ascending order.
class Statements {
 public:
  struct Statement {
    std::string text;
    std::vector<int> ranks;
  };

  void add(int rank, const std::string& text);

  [[nodiscard]] const std::vector<Statement>& all() const { return statements_; }
  [[nodiscard]] std::vector<int> ranks() const;

  /// The statement of more than half of `voters` ranks, or null.
  [[nodiscard]] const Statement* majority(std::size_t voters) const;
  /// The ranks outside the majority; none without one, as a tie convicts nobody.
  [[nodiscard]] std::vector<int> dissenters() const;

  /// "ranks 0-5,7: text", a statement a line, with further lines indented. The rarest are kept if there
  /// are too many.
  [[nodiscard]] std::string render(const std::vector<RankInfo>& ranks, std::size_t most_shown = 16) const;
  /// For texts that differ in their values on every rank.
  static constexpr std::size_t few = 2;

 private:
  std::vector<Statement> statements_;
  std::map<std::string, std::size_t> places_;
};

}  // namespace dtest
