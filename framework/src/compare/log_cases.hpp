// The rows of an nccl-tests log, under the ids that `dtest bench` gives the same calls.
#pragma once

#include "compare/side.hpp"

namespace dtest {

/// None if `text`, which is decoded, shows no trace of a launch. `path` names the log, and may name its
/// collective. Throws UsageError.
std::optional<Side> side_of_log(std::string_view text, const std::filesystem::path& path,
                                const LogHints& hints = {});

/// The suite for "all_reduce", "AllReduce" or "all_reduce_perf". Throws UsageError.
std::string parse_log_collective(std::string_view text);

}  // namespace dtest
