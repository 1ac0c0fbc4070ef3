#pragma once

#include <string>

namespace dtest {

/// Differs between two builds of the program.
std::string binary_identity();

}  // namespace dtest
