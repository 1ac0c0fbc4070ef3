#include "bench/baseline.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "core/errors.hpp"
#include "core/prefixed.hpp"

namespace dtest::bench {

namespace fs = std::filesystem;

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
  side_ = prefixed("--baseline: ", [&] { return read_side(path_); });
  if (results_.empty()) return;
  const fs::path results = fs::weakly_canonical(fs::absolute(results_));
  for (const fs::path& input : side_->inputs) {
    const fs::path within = fs::weakly_canonical(fs::absolute(input)).lexically_relative(results);
    for (const char* name : {".", "journal.jsonl", "results.json", "rounds"}) {
      if (!within.empty() && *within.begin() == name)
        throw UsageError(
            fmt::format("--results {} would replace the --baseline; name another folder", results_));
    }
  }
}

std::optional<Comparison> Baseline::compare_with(const Run& run) const {
  if (!side_) return std::nullopt;
  return compare(*side_, side_of(run, results_.empty() ? "this run" : results_), options_);
}

void add_comparison(Run& run, const Comparison& comparison) {
  run.sections[comparison_section] = comparison_json(comparison);
  std::ranges::move(regressions(comparison), std::back_inserter(run.incidents));
}

}  // namespace dtest::bench
