// Each command returns the exit code. All but `run` may throw UsageError.
#pragma once

#include <string>
#include <vector>

namespace dtest {

struct Command;
using Arguments = std::vector<std::string>;

/// Runs the tests, or the job's command that `arguments` start with.
int run_command(const std::string& program, const Arguments& arguments);
int launch_command(const std::string& program, const Arguments& arguments);
int report_command(const Arguments& arguments);
int compare_command(const std::string& program, const Arguments& arguments);
/// `dtest bench`, or the program under one of nccl-tests' names. With -g it starts the ranks.
int start_bench(const std::string& program, Arguments arguments);
bool is_perf_name(const std::string& program);
int doctor_command(const std::string& program, const Arguments& arguments);

// The commands that run as a job.
const Command& bench_command();
const Command& locate_command();

/// Moves a command's name to the front, if only options of a test run stand before it.
void put_command_first(Arguments& arguments);

/// Takes a command's name off the front of `arguments`. Null for "run", or for none. Throws UsageError.
const Command* take_job_command(Arguments& arguments);

/// Prints what --help or --version asks for.
void print_help(const std::string& program, const Command* command = nullptr);
void print_version();

}  // namespace dtest
