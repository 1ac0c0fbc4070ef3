// A program that moves to dtest may still have helpers that use GoogleTest's assertions.
#pragma once

#include <optional>

#include "core/result.hpp"

namespace dtest::googletest {

struct News {
  std::vector<Finding> failures;
  std::optional<std::string> skip;  ///< The reason that a GTEST_SKIP gave.
};

/// What GoogleTest's assertions have reported since the last call. Empty in a program without GoogleTest.
News take_news();

/// A failure if the program has TESTs, which only dtest::gtest runs.
std::optional<Failure> tests_left_out();

}  // namespace dtest::googletest
