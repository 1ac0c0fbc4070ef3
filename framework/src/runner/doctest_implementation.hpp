#pragma once

#include <doctest/doctest.h>

namespace dtest {

/// Runs the test of this name, which is the same at every call, in a time that does not grow with the others.
void run_alone(doctest::Context& context, const char* name);

}  // namespace dtest
