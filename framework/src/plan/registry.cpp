#include "plan/registry.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "util/text.hpp"

#include <dtest/bench.hpp>
#include <dtest/detail/doctest_engine.hpp>

namespace dtest {
namespace {

std::vector<Test>& declared() {
  static std::vector<Test> tests;
  return tests;
}

}  // namespace

bool detail::add_test(Test test) {
  for (const needs& needed : test.needed) test.min_ranks = std::max(test.min_ranks, needed.ranks);
  declared().push_back(std::move(test));
  return true;
}

bool detail::add_case(Test test, void (*body)(World&)) {
  test.body = [body](World& world, const Value*) { body(world); };
  return add_test(std::move(test));
}

std::vector<Subject>& detail::subjects() {
  static std::vector<Subject> all;
  return all;
}

std::vector<detail::TestSource>& detail::test_sources() {
  static std::vector<TestSource> all;
  return all;
}

void name_tests(std::vector<Test>& tests) {
  std::set<std::pair<std::string, std::string>> taken;
  for (Test& test : tests) {
    const std::string_view file = file_name(test.file);
    test.suite = printable_line(test.suite.empty() ? file.substr(0, file.rfind('.')) : test.suite);
    test.written_name = printable_line(test.written_name);
    std::string name = printable_line(test.name);
    // "allreduce/exact", not "allreduce/allreduce/exact"
    if (!test.variant.empty())
      name = name == test.suite ? test.variant : fmt::format("{}/{}", name, test.variant);
    test.name = name;
    for (int copy = 2; !taken.insert({test.suite, test.name}).second; ++copy)
      test.name = fmt::format("{} ({})", name, copy);
  }
}

std::vector<Test> tests_as_written() {
  std::vector<Test> tests = declared();
  std::ranges::move(detail::doctest_engine::plain_tests(), std::back_inserter(tests));
  for (const detail::TestSource source : detail::test_sources())
    std::ranges::move(source(), std::back_inserter(tests));
  const auto earlier = [](const Test& a, const Test& b) {
    return std::tie(a.file, a.line) < std::tie(b.file, b.line);
  };
  if (!std::ranges::is_sorted(tests, earlier)) std::ranges::stable_sort(tests, earlier);
  return tests;
}

}  // namespace dtest
