// Makes one machine look like the hosts that RELAY_HOSTS names, one for each world rank.

#include <mpi.h>

#include <algorithm>
#include <cstdlib>
#include <sstream>
#include <vector>

#include "fault.hpp"

namespace {

std::vector<std::string> read_hosts() {
  const char* list = std::getenv("RELAY_HOSTS");
  if (list == nullptr || *list == '\0') return {};
  std::vector<std::string> names;
  std::istringstream stream{list};
  for (std::string name; std::getline(stream, name, ',');) names.push_back(name);
  int ranks = 0;
  PMPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const auto is_valid = [](const std::string& name) {
    return !name.empty() && name.size() < MPI_MAX_PROCESSOR_NAME;
  };
  if (std::ssize(names) != ranks || !std::ranges::all_of(names, is_valid))
    relay_mpi::refuse("RELAY_HOSTS must name a host for each of " + std::to_string(ranks) + " ranks");
  return names;
}

const std::vector<std::string>& hosts() {
  static const std::vector<std::string> names = read_hosts();
  return names;
}

std::string_view own_host() { return relay_mpi::host_of(relay_mpi::world_rank()); }

}  // namespace

std::string_view relay_mpi::host_of(int rank) {
  if (rank < 0 || rank >= std::ssize(hosts())) return {};
  return hosts()[static_cast<std::size_t>(rank)];
}

extern "C" {

int MPI_Comm_split_type(MPI_Comm comm, int type, int key, MPI_Info info, MPI_Comm* part) {
  if (hosts().empty() || (type != MPI_COMM_TYPE_SHARED && type != MPI_UNDEFINED))
    return PMPI_Comm_split_type(comm, type, key, info, part);
  const auto colour = static_cast<int>(std::ranges::find(hosts(), own_host()) - hosts().begin());
  return PMPI_Comm_split(comm, type == MPI_UNDEFINED ? MPI_UNDEFINED : colour, key, part);
}

int MPI_Get_processor_name(char* name, int* length) {
  if (hosts().empty()) return PMPI_Get_processor_name(name, length);
  *std::ranges::copy(own_host(), name).out = '\0';
  *length = static_cast<int>(own_host().size());
  return MPI_SUCCESS;
}

}  // extern "C"
