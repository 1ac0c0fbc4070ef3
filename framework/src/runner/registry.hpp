#pragma once

#include <dtest/test.hpp>

namespace dtest {

using detail::Test;
class Trial;

/// The start of the ids of its cases.
inline std::string path_of(const Test& test) { return test.suite + "/" + test.name; }

/// A user's own collective, from DTEST_CONFORMANCE.
struct Subject {
  using Attempt = std::function<void(World&, const Trial&, const Call&)>;

  Test test;  ///< Without a sweep or a body.
  Collective collective;
  Attempt (*make)();
};

std::vector<Subject>& subjects();

/// dtest's tests and doctest's plain ones, in file order, before `name_tests`.
std::vector<Test> tests_as_written();

/// Gives each test a suite and a name that are printable and, together, unique. A test outside any
/// TEST_SUITE is in the suite named after its file.
void name_tests(std::vector<Test>& tests);

}  // namespace dtest
