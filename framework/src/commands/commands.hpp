// Each command returns the exit code. All but `run` may throw UsageError.
#pragma once

#include <string>
#include <vector>

namespace dtest {

using Arguments = std::vector<std::string>;

int run_command(const std::string& program, const Arguments& arguments);
int launch_command(const std::string& program, const Arguments& arguments);
int report_command(const Arguments& arguments);

/// Prints what --help or --version asks for.
void print_help(const std::string& program);
void print_version();

}  // namespace dtest
