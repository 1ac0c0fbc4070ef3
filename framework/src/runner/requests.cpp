#include "runner/requests.hpp"

#include <unordered_set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/errors.hpp"
#include "core/text.hpp"

namespace dtest {

Request RequestBook::named(std::string_view option, std::string_view value) {
  const std::string words = printable_line(fmt::format("--{} {}", option, shell_word(value)));
  Request& request = requests_[words];
  if (!request) request = std::make_shared<const std::string>(words);
  return request;
}

void RequestBook::require_cases(const std::vector<Case>& plan) const {
  std::unordered_set<Request> served;
  for (const Case& planned : plan) served.insert(planned.requests.begin(), planned.requests.end());
  for (const auto& [words, request] : requests_) {
    if (served.contains(request)) continue;
    throw UsageError(fmt::format(
        "{} has no case with the other options, at this level and in a job of this size; leave it out",
        words));
  }
}

std::optional<Failure> unmet_requests(const std::vector<Case>& plan, const Run& run) {
  constexpr std::size_t most_shown = 12;
  std::unordered_set<Request> settled;
  for (std::size_t index = 0; index < plan.size(); ++index) {
    if (run.cases[index].outcome.status != Status::skipped)
      settled.insert(plan[index].requests.begin(), plan[index].requests.end());
  }
  std::vector<std::string> lines;
  for (std::size_t index = 0; index < plan.size(); ++index) {
    for (const Request& request : plan[index].requests) {
      if (settled.insert(request).second && lines.size() < most_shown) {
        lines.push_back(fmt::format("never tested: {}, as every case was skipped; the first with: {}",
                                    *request, run.cases[index].outcome.reason));
      }
    }
  }
  if (lines.empty()) return std::nullopt;
  return Failure{
      .kind = Kind::assertion, .site = "skipped", .message = fmt::format("{}", fmt::join(lines, "\n"))};
}

}  // namespace dtest
