// A program that moves to dtest may still have helpers that use GoogleTest's assertions.
#pragma once

#include <optional>

#include "core/result.hpp"

namespace dtest::googletest {

/// The assertions that have failed since the last call. Empty in a program without GoogleTest.
std::vector<Finding> take_failures();

/// A failure if the program has TESTs, which dtest cannot run.
std::optional<Failure> tests_left_out();

}  // namespace dtest::googletest
