#include <cstdlib>
#include <filesystem>
#include <utility>

#include <fmt/format.h>

#include "commands/launch_job.hpp"
#include "commands/launch_matrix.hpp"
#include "core/errors.hpp"
#include "core/result.hpp"
#include "core/text.hpp"
#include "runner/launcher.hpp"

namespace dtest {
namespace {

namespace fs = std::filesystem;

void prefer_nccl_in(const std::string& folder) {
  if (!fs::exists(fs::path{folder} / "libnccl.so.2")) {
    throw UsageError(fmt::format("--nccl-lib: there is no libnccl.so.2 in {}", folder));
  }
  const std::string rest = environment("LD_LIBRARY_PATH");
  setenv("LD_LIBRARY_PATH", (fs::absolute(folder).string() + (rest.empty() ? "" : ":" + rest)).c_str(), 1);
}

}  // namespace

int launch_command(const std::string& program, const Arguments& arguments) {
  LaunchRequest request = parse_launch(arguments);
  Arguments own = request.test_arguments;
  const bool is_doctor = !own.empty() && own.front() == "doctor";
  const Command* command = is_doctor ? nullptr : take_job_command(own);
  const Options options = is_doctor ? Options{} : parse_options(own, environment_entries(), command);
  if (options.help || options.version) {
    options.help ? print_help(program, command) : print_version();
    return exit_code::passed;
  }
  if (request.ranks == 0) throw UsageError("launch needs the number of ranks: -np N");
  if (options.resume && options.results.empty()) throw UsageError("--resume needs --results DIR");
  if (!options.rerun_failed.empty() && !request.matrix.empty())
    throw UsageError("--rerun-failed reruns one job; leave out --env-matrix, and set its variables");
  if (const Launcher outer = detect_launcher(); outer.size > 1) {
    if (outer.rank != 0) return exit_code::passed;  // Rank 0 fails the job, with one message.
    throw UsageError("launch starts the ranks itself; run it without " + outer.name);
  }
  if (!request.nccl_lib.empty()) prefer_nccl_in(request.nccl_lib);

  if (is_doctor) return launch_once(request);
  if (!request.matrix.empty()) return launch_matrix(program, request, options);
  Supervisor supervisor;
  return launch_job(program, std::move(request), options, supervisor);
}

}  // namespace dtest
