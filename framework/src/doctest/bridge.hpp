// doctest gives registration, assertions and subcases. dtest keeps the loop, the signals and the reports.
#pragma once

#include <functional>

#include <dtest/test.hpp>

#include "cli/doctest_flags.hpp"

namespace dtest {

namespace detail {
class CaseContext;
}

/// Call it before any static constructor can assert. From then on no failed assertion is lost.
void take_over_doctest();

/// Call it before the first case.
void filter_subcases(const DoctestFlags& flags);

/// Whether --subcase is given, and the latest case entered none.
bool missed_all_subcases();

/// The patterns of --subcase that no subcase has matched on this rank.
std::vector<std::string> unmatched_subcase_patterns();

/// Makes strays of GoogleTest's assertions that have failed outside any case.
void collect_googletest_strays();

/// Runs `body` once for each subcase that `SubcaseWalk` has left, and gives all that doctest reports to
/// `context`. It stops when the case is over.
void run_under_doctest(detail::CaseContext& context, const std::function<void()>& body);

}  // namespace dtest
