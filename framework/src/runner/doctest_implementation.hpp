// The only code that reaches doctest's inner state. dtest takes doctest's passes through a test by itself, as
// doctest's own loop has no reporter between two tests, where a late thread's failed check would be lost.
#pragma once

#include <doctest/doctest.h>

#include <functional>
#include <vector>

namespace dtest::doctest_engine {

/// From now until the process ends, every assertion on any thread goes to `reporter`.
void start(doctest::IReporter& reporter);

/// For setting doctest's options, after `start`.
doctest::Context& options();

std::vector<const doctest::detail::TestCase*> registered_tests();

/// The next pass starts with the first subcase.
void forget_subcases();
/// Runs `body` once. An exception that leaves it goes to the reporter.
void run_pass(const std::function<void()>& body);
/// Whether doctest has seen a subcase that is yet to run.
bool has_subcase_due();

}  // namespace dtest::doctest_engine
