// Makes one machine look like the hosts that FAULTY_MPI_HOSTS names, one for each world rank.

#include <fmt/core.h>
#include <mpi.h>

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <sstream>
#include <string>
#include <vector>

#include "fault.hpp"

namespace {

struct Host {
  std::string name;
  int first_rank = 0;
};

std::optional<Host> made_up_host() {
  const char* list = std::getenv("FAULTY_MPI_HOSTS");
  if (list == nullptr || *list == '\0') return std::nullopt;
  std::vector<std::string> names;
  std::istringstream stream{list};
  for (std::string name; std::getline(stream, name, ',');) names.push_back(name);

  int rank = 0;
  int ranks = 0;
  PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
  PMPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const auto is_valid = [](const std::string& name) {
    return !name.empty() && name.size() < MPI_MAX_PROCESSOR_NAME;
  };
  if (std::ssize(names) != ranks || !std::ranges::all_of(names, is_valid)) {
    faulty_mpi::refuse(
        fmt::format("FAULTY_MPI_HOSTS='{}' must name a host for each of {} ranks", list, ranks));
  }
  const std::string& mine = names[static_cast<std::size_t>(rank)];
  return Host{mine, static_cast<int>(std::ranges::find(names, mine) - names.begin())};
}

}  // namespace

extern "C" {

int MPI_Comm_split_type(MPI_Comm comm, int type, int key, MPI_Info info, MPI_Comm* part) {
  const auto host = made_up_host();
  if (!host || (type != MPI_COMM_TYPE_SHARED && type != MPI_UNDEFINED)) {
    return PMPI_Comm_split_type(comm, type, key, info, part);
  }
  return PMPI_Comm_split(comm, type == MPI_UNDEFINED ? MPI_UNDEFINED : host->first_rank, key, part);
}

int MPI_Get_processor_name(char* name, int* length) {
  const auto host = made_up_host();
  if (!host) return PMPI_Get_processor_name(name, length);
  std::copy_n(host->name.c_str(), host->name.size() + 1, name);
  *length = static_cast<int>(host->name.size());
  return MPI_SUCCESS;
}

}  // extern "C"
