#pragma once

#include <dtest/bench.hpp>
#include <dtest/test.hpp>

namespace dtest {

using detail::Subject;
using detail::subjects;
using detail::Test;

/// The start of the ids of its cases.
inline std::string path_of(const Test& test) { return test.suite + "/" + test.name; }

/// dtest's tests and doctest's plain ones, in file order, before `name_tests`.
std::vector<Test> tests_as_written();

/// Gives each test a suite and a name that are printable and, together, unique. A test outside any
/// TEST_SUITE is in the suite named after its file.
void name_tests(std::vector<Test>& tests);

}  // namespace dtest
