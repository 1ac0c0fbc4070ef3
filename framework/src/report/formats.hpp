// The files that a run leaves. docs/results.md and docs/report.md describe them.
#pragma once

#include "report/run.hpp"

namespace dtest {

inline constexpr int results_schema = 1;

std::string results_json(const Run& run);
std::string junit_xml(const Run& run);
std::string report_html(const Run& run);
/// Empty for a run without timings.
std::string samples_csv(const Run& run);

}  // namespace dtest
