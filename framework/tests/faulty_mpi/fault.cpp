#include "fault.hpp"

#include <fmt/core.h>

#include <cstdio>
#include <cstdlib>

namespace faulty_mpi {

std::vector<Fault> all_faults() {
  std::vector<Fault> all;
  for (const auto& table : {reported_faults(), memory_faults(), value_faults(), corner_faults()}) {
    all.insert(all.end(), table.begin(), table.end());
  }
  return all;
}

void refuse(std::string_view message) {
  constexpr int exit_code = 70;
  fmt::print(stderr, "faulty_mpi: {}\n", message);
  PMPI_Abort(MPI_COMM_WORLD, exit_code);
  std::_Exit(exit_code);
}

}  // namespace faulty_mpi
