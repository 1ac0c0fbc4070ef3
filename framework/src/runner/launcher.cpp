#include "runner/launcher.hpp"

#include <link.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <span>

#include <fmt/format.h>

#include "core/hash.hpp"
#include "core/text.hpp"
#include "report/files.hpp"
#include "runner/variables.hpp"

namespace dtest {
namespace {

int number_in(const char* variable, int fallback) {
  const std::string text = environment(variable);
  return text.empty() ? fallback : std::atoi(text.c_str());
}

/// The notes of the program itself, among them the linker's build id; empty if it has no such id.
std::string build_notes() {
  std::string notes;
  dl_iterate_phdr(
      [](dl_phdr_info* program, std::size_t, void* data) {
        for (const auto& segment : std::span{program->dlpi_phdr, program->dlpi_phnum}) {
          if (segment.p_type != PT_NOTE) continue;
          // NOLINTNEXTLINE(performance-no-int-to-ptr)
          const auto* start = reinterpret_cast<const char*>(program->dlpi_addr + segment.p_vaddr);
          static_cast<std::string*>(data)->append(start, segment.p_memsz);
        }
        return 1;
      },
      &notes);
  using namespace std::string_view_literals;
  return notes.find("\3\0\0\0GNU\0"sv) == std::string::npos ? "" : notes;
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
    const int size = number_in(each.size, 0);
    if (size <= 0) continue;
    const bool pmi_of_slurm =
        number_in(each.local_size, 0) == 0 && number_in("SLURM_STEP_NUM_TASKS", 0) == size;
    return {pmi_of_slurm ? "srun" : each.name, each.size, size, number_in(each.rank, 0),
            number_in(each.local_size, 1)};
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
    if (number_in("OMPI_MCA_mpi_oversubscribe", 0) == 1) flags += " --oversubscribe";
    for (const auto& [name, value] : algorithm_settings()) {
      constexpr std::string_view prefix = "OMPI_MCA_";
      if (name.starts_with(prefix))
        flags += fmt::format(" --mca {} {}", shell_word(name.substr(prefix.size())), shell_word(value));
    }
    for (const auto& entry : variables) flags += " -x " + shell_word(entry.first);
  }
  return fmt::format("mpirun -np {}{} {}", size, flags, shell_word(program));
}

bool use_color(Color choice, bool trust_terminal) {
  if (choice != Color::automatic) return choice == Color::always;
  return trust_terminal && environment("NO_COLOR").empty() && environment("TERM") != "dumb" &&
         isatty(STDOUT_FILENO) == 1;
}

std::string binary_identity() {
  const std::string notes = build_notes();
  return fmt::format("{:016x}", hash_text(notes.empty() ? read_file("/proc/self/exe") : notes));
}

}  // namespace dtest
