#include "aim.hpp"

#include <fmt/core.h>

#include <charconv>
#include <cstdlib>
#include <initializer_list>
#include <string>
#include <utility>

#include "fault.hpp"

namespace faulty_mpi {
namespace {

/// The first choice is the default.
template <class T>
T choose(const char* variable, std::initializer_list<std::pair<std::string_view, T>> choices) {
  const std::string_view value = setting(variable);
  std::string names;
  for (const auto& [name, choice] : choices) {
    if (value.empty() || value == name) return choice;
    names += fmt::format(" {}", name);
  }
  refuse(fmt::format("{}='{}' must be one of{}", variable, value, names));
}

std::optional<int> read_rank(const char* variable) {
  const std::string value{setting(variable)};
  if (value.empty() || value == "all") return std::nullopt;
  int ranks = 0;
  PMPI_Comm_size(MPI_COMM_WORLD, &ranks);
  int rank = -1;
  const char* const end = value.data() + value.size();
  if (std::from_chars(value.data(), end, rank).ptr != end || rank < 0 || rank >= ranks) {
    refuse(fmt::format("{}='{}' must be all or a rank below {}", variable, value, ranks));
  }
  return rank;
}

}  // namespace

bool Aim::hits(const Call& call) const {
  return on_this_rank && (role == Role::any || (role == Role::root) == (call.rank == call.root));
}

std::vector<Block> Aim::parts_of(const std::vector<Block>& blocks) const {
  std::vector<Block> parts;
  for (Block block : blocks) {
    if (peer && block.peer != everyone && block.peer != *peer) continue;
    if (extent == Extent::range) block = {block.peer, block.first + block.count / 3, (block.count + 3) / 4};
    if (extent == Extent::element) block = {block.peer, block.first + block.count * 5 / 7, 1};
    parts.push_back(block);
  }
  return parts;
}

Aim read_aim() {
  int rank = 0;
  PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return {
      .collective = choose<std::optional<Collective>>("FAULTY_MPI_COLLECTIVE",
                                                      {{"allreduce", Collective::all_reduce},
                                                       {"broadcast", Collective::broadcast},
                                                       {"reduce", Collective::reduce},
                                                       {"allgather", Collective::all_gather},
                                                       {"reducescatter", Collective::reduce_scatter},
                                                       {"alltoall", Collective::all_to_all},
                                                       {"alltoallv", Collective::all_to_all_v},
                                                       {"gather", Collective::gather},
                                                       {"scatter", Collective::scatter},
                                                       {"sendrecv", Collective::send_receive},
                                                       {"all", std::nullopt}}),
      .side = choose<Side>("FAULTY_MPI_SIDE", {{"receiver", Side::receiver}, {"sender", Side::sender}}),
      .on_this_rank = read_rank("FAULTY_MPI_RANK").value_or(rank) == rank,
      .role =
          choose<Role>("FAULTY_MPI_ROLE", {{"any", Role::any}, {"root", Role::root}, {"other", Role::other}}),
      .peer = read_rank("FAULTY_MPI_PEER"),
      .extent =
          choose<Extent>("FAULTY_MPI_EXTENT",
                         {{"all", Extent::all}, {"range", Extent::range}, {"element", Extent::element}}),
  };
}

std::string_view setting(const char* variable) {
  const char* value = std::getenv(variable);
  return value == nullptr ? "" : value;
}

}  // namespace faulty_mpi
