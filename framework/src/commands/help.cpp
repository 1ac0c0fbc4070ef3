#include <fmt/format.h>

#include "backend/backend.hpp"
#include "commands/commands.hpp"
#include "core/text.hpp"
#include "report/console.hpp"
#include "runner/command.hpp"
#include "runner/options.hpp"

namespace dtest {

void print_help(const std::string& program, const Command* command) {
  if (command != nullptr) {
    print_lines(command->usage + "\n" + options_help(command));
    return;
  }
  print_lines(fmt::format(R"(Tests collective communication on every rank, and gives one verdict.

Usage:
  mpirun -np N {0} [options]   Run tests; without a launcher, as one rank
  {0} launch -np N [options]   Start the job, and restart it after a fatal case
  mpirun -np N {0} bench       Time collectives
  {0} compare OLD NEW          Judge two benchmarks
  mpirun -np N {0} locate      Find the bad rank, link or host
  mpirun -np N {0} doctor      Check the set-up
  {0} report DIR               Rebuild the reports from a journal

Examples:
  mpirun -np 8 {0} --suite allreduce
  {0} launch -np 8 --backend nccl --expect-ranks 8 --results out
  {0} launch -np 4 --dtype bf16 --op sum --count 1M --repeat 100
  {0} launch -np 8 --shard 2/4 --fail-fast --fail-on-skip --results out
  {0} launch -np 8 --rerun-failed out --results out
{1}
Options of launch:
  --launcher PROGRAM     mpirun (default), srun, or a path
  --nccl-lib DIR         Load libnccl.so.2 from this folder
  --max-restarts N       Give up after N restarts in a row that ran one case each (default 25)
  --env-matrix NAME=A,B  Run the job once for each value (or "unset"), into one report; may be repeated.
                         Alone: as is, NCCL without P2P, without P2P and SHM, and without NVLS
  --launcher-arg WORD    Passed to the launcher, as is everything after --

doctest's filters and listings work too: -tc=, -ts=, -sf=, -sc=, their excludes, -ltc, -lts, -c, -ns.
bench, locate and doctor can follow launch. They and compare have a --help of their own.
An option can also be a variable: DTEST_EXPECT_RANKS=8.
Exit code: 0 passed, 1 a case failed, 2 bad usage or set-up or nothing ran, 3 cut short by a hang or crash.)",
                          printable_line(file_name(program)), options_help()));
}

void print_version() {
  std::string names;
  for (const BackendEntry& entry : backends()) names += (names.empty() ? "" : ", ") + entry.name;
  print_lines(fmt::format("dtest {} (backends: {})", DTEST_VERSION, names));
}

}  // namespace dtest
