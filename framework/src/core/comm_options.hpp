// CommOptions by name: reading, checking and showing them.
#pragma once

#include <string_view>
#include <utility>
#include <vector>

#include <dtest/comm_options.hpp>

namespace dtest {

/// For a backend that registers itself.
void add_comm_option_key(const CommOptionKey& own);

/// Whether it names a member of CommOptions.
bool is_built_in_comm_option(std::string_view name);

/// Takes "key=value". Throws UsageError, naming the key.
void set_comm_option(CommOptions& options, std::string_view assignment);

/// Throws UsageError, naming the key, for a value that is out of range.
void check_comm_options(const CommOptions& options);

/// The keys and values of those that are set.
std::vector<std::pair<std::string_view, std::string>> list_comm_options(const CommOptions& options);

/// `options`, with what is set in `changes` replaced.
CommOptions overlaid(CommOptions options, const CommOptions& changes);

}  // namespace dtest
