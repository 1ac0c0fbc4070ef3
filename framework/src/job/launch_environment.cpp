#include "job/launch_environment.hpp"

#include <unistd.h>

#include <cstdlib>

#include <fmt/format.h>

#include "backend/variables.hpp"
#include "util/number.hpp"
#include "util/text.hpp"

namespace dtest {
namespace {

int integer_in(const char* variable, int fallback) {
  return to_number<int>(environment(variable)).value_or(fallback);
}

}  // namespace

Launcher detect_launcher() {
  struct Convention {
    const char *name, *size, *rank, *local_size;
  };
  // mpirun comes first: under Slurm it starts its daemons with srun, whose variables the ranks inherit.
  for (const Convention& each :
       {Convention{"mpirun", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"},
        Convention{"mpirun", "PMI_SIZE", "PMI_RANK", "MPI_LOCALNRANKS"},
        Convention{"srun", "SLURM_STEP_NUM_TASKS", "SLURM_PROCID", "SLURM_NTASKS_PER_NODE"}}) {
    const int size = integer_in(each.size, 0);
    if (size <= 0) continue;
    const bool pmi_of_slurm =
        integer_in(each.local_size, 0) == 0 && integer_in("SLURM_STEP_NUM_TASKS", 0) == size;
    return {pmi_of_slurm ? "srun" : each.name, each.size, size, integer_in(each.rank, 0),
            integer_in(each.local_size, 1)};
  }
  return {};
}

std::string launcher_advice(const Launcher& launcher, const std::string& mpi) {
  if (launcher.name != "srun")
    return fmt::format("This dtest is built with {}: use that MPI's own mpirun.", mpi);
  return fmt::format(
      "This dtest is built with {}: pass srun --mpi={}, or another plugin from srun --mpi=list that it "
      "supports.",
      mpi, mpi.starts_with("Open MPI") ? "pmix" : "pmi2");
}

std::string relaunch_command(const Launcher& launcher, int size, const std::string& program,
                             const std::map<std::string, std::string>& variables) {
  if (launcher.name.empty() && size == 1) return shell_word(program);
  if (launcher.name == "srun") {
    const std::string plugin = environment("SLURM_MPI_TYPE");
    return fmt::format("srun -n {}{} {}", size, plugin.empty() ? "" : " --mpi=" + shell_word(plugin),
                       shell_word(program));
  }
  std::string flags;
  if (launcher.size_variable.starts_with("OMPI")) {
    if (geteuid() == 0 && environment("OMPI_ALLOW_RUN_AS_ROOT").empty()) flags += " --allow-run-as-root";
    if (integer_in("OMPI_MCA_mpi_oversubscribe", 0) == 1) flags += " --oversubscribe";
    for (const auto& [name, value] : algorithm_settings()) {
      constexpr std::string_view prefix = "OMPI_MCA_";
      if (name.starts_with(prefix))
        flags += fmt::format(" --mca {} {}", shell_word(name.substr(prefix.size())), shell_word(value));
    }
    for (const auto& entry : variables) flags += " -x " + shell_word(entry.first);
  }
  return fmt::format("mpirun -np {}{} {}", size, flags, shell_word(program));
}

}  // namespace dtest
