// The settings of the loaded MPI, through its tool interface.
#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

namespace dtest::mpi {

/// It holds a number or a switch, or else a `text`, which cannot be set.
struct ControlVariable {
  std::string name;
  std::string description = {};
  std::vector<std::pair<std::string, int>> choices = {};  ///< Only Open MPI lists them.
  int value = 0;                                          ///< At the start.
  std::function<void(int)> set = {};
  std::string text = {};
};

/// Those about collectives. It takes Open MPI a few tenths of a second, as it then loads all its components.
std::vector<ControlVariable> collective_variables();

}  // namespace dtest::mpi
