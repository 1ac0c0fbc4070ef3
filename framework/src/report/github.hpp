// What GitHub Actions shows of a run: an annotation for each distinct failure, and a step summary.
#pragma once

#include <optional>

#include "report/run.hpp"

namespace dtest {

/// `choice` is the value of --github. Without one, whether this is a step of GitHub Actions.
bool reports_to_github(std::optional<bool> choice);

/// Prints the annotations, and appends to the file that GITHUB_STEP_SUMMARY names. `code` is the command's
/// exit code. Trouble with that file is only a warning, as no verdict rests on it.
void report_to_github(const Run& run, int code);

}  // namespace dtest
