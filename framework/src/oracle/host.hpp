// Filling and checking a job in host memory.
#pragma once

#include "oracle/job.hpp"

namespace dtest::oracle {

/// Writes the input, the poison in the output, and the guards.
void fill_on_host(const Job& job);

Summary verify_on_host(const Job& job);

}  // namespace dtest::oracle
