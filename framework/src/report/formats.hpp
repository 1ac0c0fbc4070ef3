// The reports that programs read. docs/results.md describes them.
#pragma once

#include "report/run.hpp"

namespace dtest {

inline constexpr int results_schema = 1;

std::string results_json(const Run& run);
std::string junit_xml(const Run& run);

}  // namespace dtest
