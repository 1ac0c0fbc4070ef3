#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "call.hpp"

namespace faulty_mpi {

/// One bug. The real collective always runs, with the caller's count, type and op, so ranks may disagree on
/// whether the fault strikes without hanging. A fault stays within 256 bytes of the caller's buffers.
struct Fault {
  std::string_view name;
  /// Without one, it strikes them all.
  std::optional<Collective> collective = Collective::all_reduce;
  /// Whether it strikes this call on this rank; asked once for each call.
  std::function<bool(const Call&)> when = [](const Call&) { return true; };
  /// Runs before the real collective starts, to change `contribution`.
  std::function<void(Call&)> before = [](Call&) {};
  /// Runs when the real collective is complete, before the caller learns of it.
  std::function<void(Call&)> after = [](Call&) {};
  /// Other faults never see a count of 0.
  bool strikes_empty_calls = false;
};

std::vector<Fault> reported_faults();
std::vector<Fault> memory_faults();
std::vector<Fault> value_faults();
std::vector<Fault> corner_faults();

/// Those of test_real_jobs.py. Some reach further from the buffers than a fault usually does.
std::vector<Fault> job_faults();

/// The all-reduce faults, each of which has its aim built in.
std::vector<Fault> all_faults();

/// Ends the job over a mistake in the layer's settings, with an exit code that dtest never gives.
[[noreturn]] void refuse(std::string_view message);

}  // namespace faulty_mpi
