// What the environment tells about the program that started this process.
#pragma once

#include <map>
#include <string>

namespace dtest {

struct Launcher {
  std::string name;  ///< "mpirun" or "srun"; empty if this process was started alone.
  std::string size_variable;
  int size = 1;
  int rank = 0;
  int local_size = 1;
};

Launcher detect_launcher();

/// How to start a program that is built with the library `mpi`, where `launcher` did not.
std::string launcher_advice(const Launcher& launcher, const std::string& mpi);

/// The command that starts `program` on `size` ranks again, in the way that this job was started. It
/// passes `variables` on to other hosts, where the launcher has to be told to.
std::string relaunch_command(const Launcher& launcher, int size, const std::string& program,
                             const std::map<std::string, std::string>& variables);

}  // namespace dtest
