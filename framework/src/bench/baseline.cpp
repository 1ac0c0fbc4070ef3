#include "bench/baseline.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "core/errors.hpp"

namespace dtest::bench {

Baseline::Baseline(const Options& options, bool has_rival) : results_(options.results) {
  if (options.own.contains("baseline")) path_ = options.own.at("baseline").back().value;
  if (has_rival && !path_.empty())
    throw UsageError("--baseline and a second --nccl-lib both name the old side; leave out one");
  for (const char* name : {"alpha", "min-effect", "threshold"}) {
    if (!options.own.contains(name)) continue;
    if (path_.empty() && !has_rival) throw UsageError(fmt::format("--{} needs --baseline DIR", name));
    set_compare_option(options_, name, options.own.at(name).back().value);
  }
}

void Baseline::read() {
  if (path_.empty()) return;
  try {
    side_ = read_side(path_);
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("--baseline: {}", error.what()));
  }
  for (const std::filesystem::path& input : side_->inputs) {
    for (const char* name : {".", "journal.jsonl", "results.json"}) {
      std::error_code absent;
      if (!results_.empty() &&
          std::filesystem::equivalent(input, std::filesystem::path{results_} / name, absent))
        throw UsageError(
            fmt::format("--results {} would replace the baseline; name another folder", results_));
    }
  }
}

std::optional<Comparison> Baseline::compare_with(const Run& run) const {
  if (!side_) return std::nullopt;
  return compare(*side_, side_of(run, results_.empty() ? "this run" : results_), options_);
}

void add_comparison(Run& run, const Comparison& comparison) {
  run.sections["comparison"] = comparison_json(comparison);
  std::ranges::move(regressions(comparison), std::back_inserter(run.incidents));
}

}  // namespace dtest::bench
