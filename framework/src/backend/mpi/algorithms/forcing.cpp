#include "backend/mpi/algorithms/forcing.hpp"

#include <fmt/format.h>

#include "backend/mpi/library.hpp"

namespace dtest::mpi {
namespace {

Placement placement_of(MPI_Comm members) {
  int rank = 0;
  int size = 0;
  int job_size = 0;
  MPI_Comm_rank(members, &rank);
  MPI_Comm_size(members, &size);
  MPI_Comm_size(MPI_COMM_WORLD, &job_size);
  MPI_Comm host = MPI_COMM_NULL;
  check_mpi(PMPI_Comm_split_type(members, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &host),
            "MPI_Comm_split_type");
  int leader = rank;
  check_mpi(PMPI_Bcast(&leader, 1, MPI_INT, 0, host), "MPI_Bcast");
  PMPI_Comm_free(&host);
  Placement placement{std::vector<int>(static_cast<std::size_t>(size)), size == job_size};
  check_mpi(PMPI_Allgather(&leader, 1, MPI_INT, placement.hosts.data(), 1, MPI_INT, members),
            "MPI_Allgather");
  return placement;
}

}  // namespace

Forcing::Forcing(const Algorithms& all, const CommSetup& setup, MPI_Comm members) : name_(setup.algorithm) {
  if (name_.empty() || members == MPI_COMM_NULL) return;
  const Placement placement = placement_of(members);
  ranks_ = static_cast<int>(placement.hosts.size());
  for (const auto& [form, route] : all.at(name_)) {
    if (form.blocking != setup.options.blocking) continue;
    if (const auto need = unmet_need(route, placement)) {
      unmet_[form.collective] = *need;
      continue;
    }
    routes_[form.collective] = &route;
    if (route.at_creation)
      at_creation_.insert(at_creation_.end(), route.settings.begin(), route.settings.end());
  }
}

const std::vector<Setting>& Forcing::for_call(Collective collective) const {
  static const std::vector<Setting> none;
  const auto found = routes_.find(collective);
  return found == routes_.end() ? none : found->second->settings;
}

std::optional<std::string> Forcing::why_unable(const Call& call, bool in_place) const {
  std::optional<std::string> need;
  if (unmet_.contains(call.collective)) need = unmet_.at(call.collective);
  if (routes_.contains(call.collective))
    need = unmet_need(*routes_.at(call.collective), ranks_, call, in_place);
  return need ? std::optional{fmt::format("{} needs {}", name_, *need)} : std::nullopt;
}

}  // namespace dtest::mpi
