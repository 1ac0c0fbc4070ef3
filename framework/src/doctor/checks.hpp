// From the facts of all ranks to what is wrong, and how to mend it. Pure.
#pragma once

#include <functional>

#include "doctor/facts.hpp"

namespace dtest::doctor {

/// A problem keeps a run from starting, or makes it hang. A warning may cost speed, or means that a setting
/// is not what its author meant.
enum class Severity : std::uint8_t { note, warning, problem };

struct Remark {
  Severity severity = Severity::warning;
  std::string text;
  std::string mend;
};

struct Check {
  std::string name;
  std::string summary;  ///< What was found, or why nothing was looked at.
  std::vector<Remark> remarks;
  bool skipped = false;
};

/// The ranks that answered, ascending.
using Ranks = std::vector<Facts>;
using Members = std::vector<const Facts*>;

/// The ranks of each host, in the order of their first.
std::vector<Members> by_host(const Ranks& ranks);

/// A line for each distinct text, such as "ranks 8-15 (host b): text", within a few lines however many there
/// are. A rank with an empty text is left out.
std::string tell_apart(const Ranks& ranks, const std::function<std::string(const Facts&)>& text_of);

/// "ranks 0-5,7", cut short if the ranks are too scattered.
std::string brief_ranks(const std::vector<int>& ranks);

// `on_nccl` tells whether a run would use NCCL.
Check check_answers(const Ranks& ranks, int size);
Check check_program(const Ranks& ranks);
Check check_cuda(const Ranks& ranks);
Check check_nccl(const Ranks& ranks, bool on_nccl);
Check check_plugins(const Ranks& ranks, bool on_nccl);
Check check_variables(const Ranks& ranks, bool on_nccl);
/// Unless it is `thorough`, the plugins have not been read, and only the likeliest slips count.
Check check_names(const Ranks& ranks, bool thorough);
Check check_cpus(const Ranks& ranks, bool on_nccl);
Check check_shm(const Ranks& ranks, bool on_nccl);
Check check_limits(const Ranks& ranks);

std::size_t count_remarks(const std::vector<Check>& checks, Severity severity);

/// A line for each check, and under it what it found.
std::string render(const std::vector<Check>& checks, bool color);

}  // namespace dtest::doctor
