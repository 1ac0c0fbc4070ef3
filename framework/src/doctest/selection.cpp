#include "doctest/selection.hpp"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "plan/requests.hpp"
#include "util/errors.hpp"
#include "util/text.hpp"

namespace dtest {
namespace {

/// For each test, whether a pattern of the filter `name` matches it. Each that does joins its `requests`.
std::vector<bool> matches(const std::vector<Test>& tests, const std::string& name, const DoctestFlags& flags,
                          std::vector<std::vector<Request>>& requests) {
  const auto field = name.starts_with("test-case")    ? &Test::name
                     : name.starts_with("test-suite") ? &Test::suite
                                                      : &Test::file;
  std::vector<bool> matched(tests.size());
  for (const std::string& pattern : split_patterns(flags.filters.at(name))) {
    bool any = false;
    const Request request = RequestBook{}.named(name, pattern);
    for (std::size_t index = 0; index < tests.size(); ++index) {
      if (!flags.matches(pattern, tests[index].*field)) continue;
      matched[index] = any = true;
      requests[index].push_back(request);
    }
    if (any) continue;
    throw UsageError(fmt::format("--{}: '{}' matches no test; {}", name, pattern,
                                 field == &Test::name ? "--list-test-cases shows the names"
                                 : field == &Test::suite
                                     ? "--list-test-suites shows the names"
                                     : "it has to match the whole path, as *name.cpp does"));
  }
  return matched;
}

template <class OfTest>
std::vector<OfTest> only(std::vector<OfTest> tests, const std::vector<bool>& chosen) {
  std::erase_if(tests,
                [&](const OfTest& test) { return !chosen[static_cast<std::size_t>(&test - tests.data())]; });
  return tests;
}

/// doctest_discover_tests has CTest start `program --test-case=NAME` without a launcher. Every test would
/// then run on one rank, where a wrong collective passes.
void refuse_discovered_run(const DoctestFlags& flags) {
  if (flags.query != DoctestFlags::Query::none || !flags.filters.contains("test-case")) return;
  std::string parent;
  std::ifstream{fmt::format("/proc/{}/comm", getppid())} >> parent;
  if (parent != "ctest" && parent != "ctest3") return;
  throw UsageError(
      "CTest started this test without a launcher, as doctest_discover_tests does, so it would run on one "
      "rank only.\n"
      "Register the program with dtest_add_test(<target> RANKS <n>...) instead.");
}

}  // namespace

DoctestSelection::DoctestSelection(const DoctestFlags& flags) : query_(flags.query) {
  refuse_discovered_run(flags);
  std::vector<Test> written = tests_as_written();
  std::vector<bool> chosen(written.size(), true);
  std::vector<std::vector<Request>> requests(written.size());
  for (const auto& filter : flags.filters) {
    const std::string& name = filter.first;
    if (name.starts_with("subcase")) continue;
    const std::vector<bool> matched = matches(written, name, flags, requests);
    for (std::size_t index = 0; index < written.size(); ++index) {
      if (matched[index] == name.ends_with("-exclude")) chosen[index] = false;
    }
  }
  // Named before any is left out, so that no filter changes an id.
  if (query_ != DoctestFlags::Query::none) as_written_ = only(written, chosen);
  name_tests(written);
  for (Test& test : written) test.skip = test.skip && !flags.no_skip;
  requests_ = only(std::move(requests), chosen);
  tests_ = only(std::move(written), chosen);
  if (tests_.empty() && !chosen.empty()) throw UsageError("no test passes all of doctest's filters at once");
}

void DoctestSelection::add_requests(std::vector<Case>& plan, const std::vector<Test>& tests) const {
  for (Case& each : plan) {
    const std::vector<Request>& own = requests_[static_cast<std::size_t>(each.test - tests.data())];
    each.requests.insert(each.requests.end(), own.begin(), own.end());
  }
}

std::string DoctestSelection::listing(const std::vector<Case>& plan, const std::vector<Test>& tests) const {
  using Query = DoctestFlags::Query;
  std::set<const Test*> planned;
  for (const Case& each : plan) {
    if (!each.test->skip) planned.insert(&as_written_[static_cast<std::size_t>(each.test - tests.data())]);
  }
  std::vector<std::string> lines;
  const Test* previous = nullptr;
  for (const Test* test : planned) {
    // One macro may declare several variants, which no filter tells apart.
    const bool is_variant = previous != nullptr && !test->variant.empty() && test->name == previous->name;
    previous = test;
    std::string line = printable_line(query_ == Query::test_suites ? test->suite : test->name);
    const bool is_new =
        query_ == Query::test_suites ? !line.empty() && std::ranges::count(lines, line) == 0 : !is_variant;
    if (is_new) lines.push_back(std::move(line));
  }
  return query_ == Query::count ? std::to_string(lines.size()) : fmt::format("{}", fmt::join(lines, "\n"));
}

}  // namespace dtest
