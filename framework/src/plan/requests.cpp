#include "plan/requests.hpp"

#include <unordered_set>

#include <fmt/format.h>

#include "util/errors.hpp"
#include "util/text.hpp"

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
    if (words.starts_with("--axis "))
      throw UsageError(words +
                       ": none of the chosen tests has that axis with that value; --list shows theirs");
    throw UsageError(fmt::format(
        "{} has no case with the other options, at this level and in a job of this size; leave it out",
        words));
  }
}

}  // namespace dtest
