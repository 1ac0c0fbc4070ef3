// doctest gives registration, assertions and subcases. dtest keeps the loop, the signals and the reports.
#pragma once

#include <functional>

#include <dtest/test.hpp>

#include "runner/doctest_flags.hpp"

namespace dtest {

namespace detail {
class CaseContext;
}

/// The TEST_CASEs of the program, each to run on every rank.
std::vector<detail::Test> plain_doctest_tests();

/// Call it before the first case.
void filter_subcases(const DoctestFlags& flags);

/// Whether --subcase is given, and the latest case entered none.
bool missed_all_subcases();

/// Runs `body`, once for each of its subcases, and gives all that doctest reports to `context`.
void run_under_doctest(detail::CaseContext& context, const std::function<void()>& body);

}  // namespace dtest
