// --baseline, and the options of a comparison. Everything here throws UsageError.
#pragma once

#include "cli/options.hpp"
#include "compare/compare.hpp"

namespace dtest::bench {

class Baseline {
 public:
  /// `has_rival` if the run compares two libraries, and so needs no baseline.
  Baseline(const Options& options, bool has_rival);

  /// Reads the baseline. Call it before the benchmark, so that a bad one wastes no time.
  void read();

  [[nodiscard]] const CompareOptions& options() const { return options_; }
  /// None without a baseline. The baseline's cases that the user's selection leaves out are not compared.
  [[nodiscard]] std::optional<Comparison> compare_with(const Run& run) const;

 private:
  std::string path_;
  std::string results_;
  Selection selection_;
  CompareOptions options_;
  std::optional<Side> side_;
};

}  // namespace dtest::bench
