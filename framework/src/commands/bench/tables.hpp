// A benchmark on the console.
#pragma once

#include "commands/bench/settings.hpp"
#include "report/console.hpp"

namespace dtest::bench {

/// dtest's own table. It keeps a reference to `remarks`, and prints their final text before the verdict.
std::shared_ptr<Presenter> make_table(bool color, const std::string& remarks);

/// nccl-tests' table and footers. Every other line starts with '#'.
std::shared_ptr<Presenter> make_perf_table(const Settings& settings, const std::string& remarks);

/// Shows a run that has ended. `remarks` stand before the verdict.
void print_table(const Run& run, const std::string& folder, bool color, const std::string& remarks = "",
                 const LineSink& sink = print_lines);

/// The mean bus bandwidth of the cases that have figures, in GB/s.
std::optional<double> average_busbw(const Run& run);

/// The stage of the incident of a run that is below its floor.
inline constexpr const char* floor_stage = "NCCL_TESTS_MIN_BW";

}  // namespace dtest::bench
