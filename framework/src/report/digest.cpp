#include "report/digest.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "core/text.hpp"

namespace dtest {
namespace {

constexpr std::size_t most_listed = 10;

void add_failure(TestDigest& digest, const std::string& id, Status status, const Failure& failure) {
  auto distinct = std::ranges::find_if(digest.failures, [&](const DistinctFailure& other) {
    return other.first->kind == failure.kind && other.first->site == failure.site &&
           other.first->known == failure.known;
  });
  if (distinct == digest.failures.end()) {
    digest.failures.push_back({id, &failure, status, 1});
    return;
  }
  if (status == Status::failed) distinct->status = status;
  ++distinct->cases;
  if (distinct->other_ids.size() < most_listed) distinct->other_ids.push_back(id);
}

}  // namespace

Status status_of(const Failure& failure, const Outcome& outcome) {
  const bool has_other_reason = std::ranges::count(outcome.failures, "", &Failure::known) > 0;
  return !failure.known.empty() && has_other_reason ? Status::known : outcome.status;
}

std::vector<TestDigest> digest_tests(const Run& run) {
  std::vector<TestDigest> digests;
  run.each([&](const std::string& id, const TestRecord& test, const Outcome& outcome) {
    if (digests.empty() || digests.back().test.name != test.name || digests.back().test.suite != test.suite) {
      digests.push_back({test});
    }
    TestDigest& digest = digests.back();
    digest.tally.add(outcome.status);
    digest.seconds += outcome.seconds;
    if (outcome.status == Status::skipped) ++digest.skips[outcome.reason];
    for (const Failure& failure : outcome.failures)
      add_failure(digest, id, status_of(failure, outcome), failure);
    for (const std::string& note : outcome.notes) {
      if (digest.notes.size() < most_listed) digest.notes.push_back(note);
    }
  });
  return digests;
}

std::string explain(const Failure& failure) {
  std::string text = failure.message;
  if (!failure.known.empty()) text += "\nknown defect: " + failure.known;
  if (!failure.culprits.empty()) text += "\nculprit: " + name_ranks(failure.culprits);
  if (!failure.rerun.empty()) text += "\nrerun: " + failure.rerun;
  return text;
}

}  // namespace dtest
