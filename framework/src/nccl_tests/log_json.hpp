// The file that nccl-tests writes under -J, as one table of a log.
#pragma once

#include "nccl_tests/log_tables.hpp"

namespace dtest {

/// Also true of such a file that was cut short.
bool is_nccl_tests_json(std::string_view text);

/// Throws UsageError. The file holds the job's whole environment, of which nothing is kept or quoted.
Log parse_nccl_tests_json(std::string_view text);

}  // namespace dtest
