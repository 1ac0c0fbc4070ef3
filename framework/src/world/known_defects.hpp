// Finds the known defect of a backend that explains a failure. Each function gives its description, or
// nothing.
#pragma once

#include <dtest/backend.hpp>

#include "oracle/diagnosis/samples.hpp"

namespace dtest {

struct KnownDefects {
  std::vector<KnownDefect> all;

  /// The defect has to explain every wrong element.
  [[nodiscard]] std::string of_wrong_output(const Circumstances& circumstances,
                                            const oracle::Scene& scene) const;
  [[nodiscard]] std::string of_error(const Circumstances& circumstances, int code) const;
  [[nodiscard]] std::string of_leak(std::string_view resource, int ranks) const;
  [[nodiscard]] std::string of_crash(const Circumstances& circumstances) const;
};

}  // namespace dtest
