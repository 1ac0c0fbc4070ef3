// One testcase for each test, and one more for each distinct failure. No name holds a value, a rank or a
// count, so a CI system can follow it from run to run.
#include <algorithm>
#include <sstream>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <pugixml.hpp>

#include "report/digest.hpp"
#include "report/formats/formats.hpp"
#include "report/overview.hpp"
#include "util/text.hpp"

namespace dtest {
namespace {

/// A journal is a file that anyone may have edited, so its text is made safe once more.
std::string safe(const std::string& text) { return printable(text, std::string::npos); }

void set(pugi::xml_node node, const char* attribute, const std::string& value) {
  node.append_attribute(attribute) = safe(value).c_str();
}

void add_child(pugi::xml_node testcase, const char* element, const std::string& message,
               std::string_view type = "", const std::string& text = "") {
  pugi::xml_node child = testcase.append_child(element);
  set(child, "message", message);
  if (!type.empty()) set(child, "type", std::string{type});
  if (!text.empty()) child.text() = safe(text).c_str();
}

pugi::xml_node add_testcase(pugi::xml_node suite, const TestRecord& test, const std::string& name,
                            double seconds) {
  pugi::xml_node testcase = suite.append_child("testcase");
  set(testcase, "classname", test.suite);
  set(testcase, "name", name);
  if (!test.file.empty()) set(testcase, "file", test.file);
  set(testcase, "time", fmt::format("{:.3f}", seconds));
  return testcase;
}

void add_properties(pugi::xml_node suite, const RunInfo& info, const std::string& notice) {
  pugi::xml_node properties = suite.append_child("properties");
  const auto add = [&](const std::string& name, const std::string& value) {
    pugi::xml_node property = properties.append_child("property");
    set(property, "name", name);
    set(property, "value", value);
  };
  if (!notice.empty()) add("notice", notice);
  add("backend", info.backend + " " + info.backend_version);
  add("platform", info.platform);
  add("ranks", std::to_string(info.ranks.size()));
  if (!info.ranks.empty()) add("device", info.ranks.front().device);
  add("seed", std::to_string(info.seed));
  add("dtest_version", info.dtest_version);
  for (const auto& [name, value] : info.versions) add(name, value);
  for (const auto& [name, value] : info.variables) add(name, value);
}

std::string details(const TestDigest& digest, const DistinctFailure& distinct) {
  return distinct.smallest_id + "\n" + explain(distinct.smallest, digest.describe_others(distinct));
}

void add_test(pugi::xml_node suite, const TestDigest& digest, const std::string& notice) {
  const Tally& tally = digest.tally;
  std::vector<std::string> output{tally.describe()};
  if (!notice.empty()) output.push_back(notice);
  for (const auto& [reason, cases] : digest.skips)
    output.push_back(fmt::format("{} skipped: {}", cases, reason));
  output.insert(output.end(), digest.notes.begin(), digest.notes.end());

  pugi::xml_node testcase = add_testcase(suite, digest.test, digest.test.name, digest.seconds);
  if (tally[Status::failed] > 0) {
    const auto first = std::ranges::find(digest.failures, Status::failed, &DistinctFailure::status);
    const bool found = first != digest.failures.end();
    add_child(testcase, "failure", tally.describe(), found ? name(first->smallest.kind) : "",
              found ? details(digest, *first) : "");
  } else if (tally[Status::not_run] > 0) {
    add_child(testcase, "skipped", "not run to its end: " + tally.describe());
  } else if (tally[Status::passed] + tally[Status::known] == 0 && !digest.skips.empty()) {
    add_child(testcase, "skipped", digest.skips.begin()->first);
  }
  testcase.append_child("system-out").text() = safe(fmt::format("{}", fmt::join(output, "\n"))).c_str();

  for (const DistinctFailure& distinct : digest.failures) {
    const Failure& failure = distinct.smallest;
    const std::string title =
        fmt::format("{} [{}{}: {}]", digest.test.name, failure.known.empty() ? "" : "known ",
                    name(failure.kind), failure.site);
    const pugi::xml_node extra = add_testcase(suite, digest.test, title, 0);
    if (distinct.status == Status::failed) {
      add_child(extra, "failure", std::string{split(failure.message, '\n').front()}, name(failure.kind),
                details(digest, distinct));
    } else {
      add_child(extra, "skipped", "known defect: " + failure.known, "", details(digest, distinct));
    }
  }
}

void add_counts(pugi::xml_node node, double seconds) {
  const auto count = [&](const char* path) { return std::to_string(node.select_nodes(path).size()); };
  set(node, "tests", count(".//testcase"));
  set(node, "failures", count(".//failure"));
  set(node, "errors", "0");
  if (std::string_view{node.name()} == "testsuite") set(node, "skipped", count(".//skipped"));
  set(node, "time", fmt::format("{:.3f}", seconds));
}

}  // namespace

std::string junit_xml(const Run& run) {
  pugi::xml_document document;
  pugi::xml_node declaration = document.append_child(pugi::node_declaration);
  set(declaration, "version", "1.0");
  set(declaration, "encoding", "UTF-8");
  pugi::xml_node root = document.append_child("testsuites");
  set(root, "name", "dtest");

  std::map<std::string, std::pair<pugi::xml_node, double>> suites;
  const std::string notice = notice_of(run);
  for (const TestDigest& digest : digest_tests(run)) {
    auto& [suite, seconds] = suites[digest.test.suite];
    if (!suite) {
      suite = root.append_child("testsuite");
      set(suite, "name", digest.test.suite);
      set(suite, "timestamp", run.info.started.substr(0, run.info.started.find('Z')));
      add_properties(suite, run.info, notice);
    }
    add_test(suite, digest, notice);
    seconds += digest.seconds;
  }
  for (const auto& [name, suite] : suites) add_counts(suite.first, suite.second);
  add_counts(root, run.seconds);

  std::ostringstream text;
  document.save(text, "  ");
  return std::move(text).str();
}

}  // namespace dtest
