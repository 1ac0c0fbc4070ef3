// What dtest has to know of nccl-tests in order to stand in for it.
#pragma once

#include <optional>
#include <span>

#include <dtest/calls.hpp>

#include "core/calls.hpp"

namespace dtest::bench {

struct PerfProgram {
  std::string_view name;
  Collective collective;
};

std::span<const PerfProgram> perf_programs();

/// Null for any other name.
const PerfProgram* find_perf_program(std::string_view name);

/// A flag that dtest takes only with the value that changes nothing.
struct ForeignFlag {
  const char* name;
  char letter;
  std::string_view idle_value;  ///< Empty if it has none.
  std::string_view why;
};

std::span<const ForeignFlag> foreign_flags();

/// The floor in NCCL_TESTS_MIN_BW. Throws UsageError for nccl-tests' other variables, which dtest cannot
/// heed.
std::optional<double> read_perf_variables();

/// A decimal number and nothing else. Throws UsageError.
double parse_real(std::string_view text);

std::string_view perf_name(Dtype dtype);
std::string_view perf_name(Op op);

/// Bus bandwidth over algorithm bandwidth.
double bus_factor(Collective collective, int ranks);

/// A call's count for a size in bytes, which is that of its larger buffer. Blocks are whole 16 bytes.
std::uint64_t count_for_size(Collective collective, Dtype dtype, std::uint64_t bytes, int ranks);

}  // namespace dtest::bench
