// Ways for one rank to go wrong, by name.
#pragma once

#include <string>

#include <dtest/dtest.hpp>

namespace faults {

/// The variable's value, or an empty one.
std::string setting(const char* name);

/// Returns if `fault` is none of those that need no World.
void strike(const std::string& fault);

/// Every rank makes the same few calls, but a `guilty` one commits `fault` on the way.
void take_part(dtest::World& world, const std::string& fault, bool guilty);

}  // namespace faults
