#pragma once

#include "report/results_folder.hpp"

namespace dtest {

/// Prints the failures from case `first` on, and from incident `first_incident` on, and the verdict.
void print_run(const Run& run, const std::string& folder, bool color, std::size_t first = 0,
               std::size_t first_incident = 0);

}  // namespace dtest
