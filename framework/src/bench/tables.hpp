// A benchmark on the console.
#pragma once

#include "bench/settings.hpp"
#include "report/console.hpp"

namespace dtest::bench {

std::shared_ptr<Presenter> make_table(bool color);

/// nccl-tests' table and footers. Every other line starts with '#'.
std::shared_ptr<Presenter> make_perf_table(const Settings& settings);

/// Shows a run that has ended.
void print_table(const Run& run, const std::string& folder, bool color);

/// Of the cases that have figures.
std::optional<double> average_busbw(const Run& run);

/// The stage of the incident of a run that is below its floor.
inline constexpr const char* floor_stage = "NCCL_TESTS_MIN_BW";

}  // namespace dtest::bench
