#include "report/digest.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "report/fold.hpp"
#include "util/text.hpp"

namespace dtest {
namespace {

constexpr std::size_t most_kept_notes = 10;

/// A view of `id` that a digest may keep. It is empty for an incident, whose id is a temporary, and for an id
/// without axes, which tells nothing about a sweep.
std::string_view lasting(const std::string& id) {
  return id.starts_with("dtest/") || id.find('=') == std::string::npos ? std::string_view{} : id;
}

void add_failure(TestDigest& digest, const std::string& id, Status status, const Failure& failure) {
  auto distinct = std::ranges::find_if(digest.failures, [&](const DistinctFailure& other) {
    return other.smallest.kind == failure.kind && other.smallest.site == failure.site &&
           other.smallest.known == failure.known && other.smallest.fits == failure.fits;
  });
  if (distinct == digest.failures.end()) distinct = digest.failures.insert(distinct, {id, failure, status});
  if (size_of_case(id) < size_of_case(distinct->smallest_id)) {
    distinct->smallest_id = id;
    distinct->smallest = failure;
  }
  if (status == Status::failed) distinct->status = status;
  distinct->ids.push_back(lasting(id));
  distinct->paths.insert(failure.path);
  if (!failure.culprits.empty()) ++distinct->convictions[failure.culprits];
}

}  // namespace

void TestDigest::add(const std::string& id, const Outcome& outcome) {
  tally.add(outcome.status);
  seconds += outcome.seconds;
  if (outcome.status == Status::skipped) ++skips[outcome.reason];
  if (outcome.status != Status::skipped && outcome.status != Status::not_run) tried.push_back(lasting(id));
  // A known defect stays `known` in a case that fails for another reason.
  const bool has_other_reason = std::ranges::count(outcome.failures, "", &Failure::known) > 0;
  for (const Failure& failure : outcome.failures)
    add_failure(*this, id, !failure.known.empty() && has_other_reason ? Status::known : outcome.status,
                failure);
  for (const std::string& note : outcome.notes) {
    if (notes.size() < most_kept_notes) notes.push_back(note);
  }
}

void TestDigest::fold() {
  const auto loose = std::ranges::stable_partition(
      failures, [](const DistinctFailure& each) { return each.smallest.fits.empty(); });
  std::vector<DistinctFailure> strays{std::move_iterator{loose.begin()}, std::move_iterator{loose.end()}};
  failures.erase(loose.begin(), loose.end());
  for (DistinctFailure& stray : strays) {
    const auto pull = [&](const DistinctFailure& other) -> std::size_t {
      if (other.smallest.known != stray.smallest.known) return 0;
      if (std::ranges::count(stray.smallest.fits, other.smallest.site) > 0) return 1 + other.ids.size();
      return other.smallest.site == stray.smallest.site ? 1 : 0;
    };
    const auto home = std::ranges::max_element(failures, {}, pull);
    if (home == failures.end() || pull(*home) == 0) {
      failures.push_back(std::move(stray));
      continue;
    }
    home->ids.insert(home->ids.end(), stray.ids.begin(), stray.ids.end());
    home->paths.merge(stray.paths);
    for (const auto& [culprits, cases] : stray.convictions) home->convictions[culprits] += cases;
    if (pull(*home) == 1 && size_of_case(stray.smallest_id) < size_of_case(home->smallest_id)) {
      home->smallest_id = std::move(stray.smallest_id);
      home->smallest = std::move(stray.smallest);
    }
  }
}

std::string TestDigest::describe_others(const DistinctFailure& distinct) const {
  const std::size_t cases = distinct.ids.size();
  if (cases == 1) return "";
  const std::string axes = shared_axes(distinct.ids, tried);
  std::string text = fmt::format("{} {} alike{}{}", counted(cases - 1, "more case"),
                                 cases == 2 ? "fails" : "fail", axes.empty() ? "" : ": ", axes);
  if (distinct.paths.size() == 1 && !distinct.smallest.path.empty())
    text += fmt::format("\nall {} ran on {}", cases, distinct.smallest.path);
  const auto most =
      std::ranges::max_element(distinct.convictions, {}, [](const auto& entry) { return entry.second; });
  if (most == distinct.convictions.end()) return text;
  return fmt::format("{}\n{} of the {} convict {}{}", text, most->second, cases, name_ranks(most->first),
                     distinct.convictions.size() > 1 ? ", and some convict other ranks" : "");
}

Excuses::Excuses(const std::vector<TestDigest>& digests) {
  for (const TestDigest& digest : digests) {
    for (const auto& [reason, cases] : digest.skips) skips[reason] += cases;
    for (const DistinctFailure& distinct : digest.failures) {
      if (distinct.status != Status::known) continue;
      known[distinct.smallest.known] += distinct.ids.size();
      examples.try_emplace(distinct.smallest.known, distinct.smallest_id);
    }
  }
}

std::vector<TestDigest> digest_tests(const Run& run) {
  std::vector<TestDigest> digests;
  // A test comes up again for each algorithm, protocol and environment.
  std::map<std::pair<std::string, std::string>, std::size_t> places;
  std::size_t place = 0;
  run.each([&](const std::string& id, const TestRecord& test, const Outcome& outcome) {
    if (digests.empty() || digests[place].test != test) {
      place = places.try_emplace({test.suite, test.name}, digests.size()).first->second;
      if (place == digests.size()) digests.push_back({test});
    }
    digests[place].add(id, outcome);
  });
  for (TestDigest& digest : digests) digest.fold();
  return digests;
}

std::string explain(const Failure& failure, const std::string& others) {
  std::string text = failure.message;
  if (!failure.path.empty()) text += "\npath: " + failure.path;
  if (!failure.known.empty()) text += "\nknown defect: " + failure.known;
  if (!failure.experiment.empty()) text += "\nexperiment: " + failure.experiment;
  if (!failure.culprits.empty()) text += "\nculprit: " + name_ranks(failure.culprits);
  if (!failure.suspects.empty()) text += "\nsuspect: " + name_ranks(failure.suspects);
  if (!others.empty()) text += "\n" + others;
  if (!failure.rerun.empty()) text += "\nrerun: " + failure.rerun;
  return text;
}

}  // namespace dtest
