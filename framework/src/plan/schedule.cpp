#include "plan/schedule.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "util/text.hpp"

namespace dtest {

Schedule::Schedule(std::vector<int> ranks, std::size_t first, double seconds)
    : ranks_(std::move(ranks)), seconds_(seconds) {
  for (const int size : ranks_) largest_ = std::max(largest_, size);
  std::array<double, 2> all{};
  for (std::size_t index = 0; index < ranks_.size(); ++index) {
    if (ranks_[index] == 0) continue;
    const std::size_t kind = ranks_[index] == largest_ ? 1 : 0;
    ++all.at(kind);
    if (index >= first) ++budgets_.at(kind).cases;
  }
  const double smaller = all[0] > 0 ? 0.05 : 0;
  for (const std::size_t kind : {0U, 1U}) {
    const double part = static_cast<double>(budgets_.at(kind).cases) / std::max(all.at(kind), 1.0);
    budgets_.at(kind).left =
        std::chrono::duration<double>{seconds * (kind == 0 ? smaller : 1 - smaller) * part};
  }
}

Schedule::Duration Schedule::allow(std::size_t index) const {
  if (ranks_[index] == 0) return {};
  const Budget& budget = budgets_.at(ranks_[index] == largest_ ? 1 : 0);
  return std::chrono::round<Duration>(budget.left / static_cast<double>(budget.cases));
}

void Schedule::spend(std::size_t index, Duration time) {
  if (ranks_[index] == 0) return;
  Budget& budget = budgets_.at(ranks_[index] == largest_ ? 1 : 0);
  budget.left -= time;
  --budget.cases;
}

std::optional<Failure> Schedule::shortfall() const {
  const double unused = budgets_[1].left.count();
  if (seconds_ <= 0 || unused <= 0.05 * seconds_) return std::nullopt;
  return Failure{.kind = Kind::assertion,
                 .site = "skipped",
                 .message = fmt::format(
                     "--duration: {:.1f} of the {:g} s went unused, as the last cases on {} were skipped\n"
                     "Leave them out with --exclude, and the others take their time.",
                     unused, seconds_, counted(static_cast<std::size_t>(largest_), "rank"))};
}

}  // namespace dtest
