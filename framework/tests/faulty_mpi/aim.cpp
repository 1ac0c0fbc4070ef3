#include "aim.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <initializer_list>
#include <limits>
#include <memory>
#include <sstream>
#include <string>
#include <utility>

#include "damage.hpp"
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

std::optional<int> number_in(std::string_view text, int least, int most) {
  int number = 0;
  const char* const first = std::to_address(text.begin());
  const auto [end, error] = std::from_chars(first, first + text.size(), number);
  const bool valid = error == std::errc{} && end == first + text.size() && number >= least && number <= most;
  return valid ? std::optional{number} : std::nullopt;
}

/// Empty for all.
std::vector<int> read_ranks(const char* variable) {
  const std::string value{setting(variable)};
  if (value == "all") return {};
  int ranks = 0;
  PMPI_Comm_size(MPI_COMM_WORLD, &ranks);
  std::vector<int> listed;
  std::istringstream stream{value};
  for (std::string item; std::getline(stream, item, ',');) {
    const auto rank = number_in(item, 0, ranks - 1);
    if (!rank) refuse(fmt::format("{}='{}' must be all or a rank below {}", variable, value, ranks));
    listed.push_back(*rank);
  }
  return listed;
}

std::optional<int> read_rank(const char* variable) {
  const std::vector<int> listed = read_ranks(variable);
  if (listed.size() > 1) refuse(fmt::format("{} takes one rank", variable));
  return listed.empty() ? std::nullopt : std::optional{listed.front()};
}

bool holds(MPI_Comm comm, const std::vector<int>& world_ranks) {
  if (world_ranks.empty()) return true;
  MPI_Group world = MPI_GROUP_NULL;
  MPI_Group members = MPI_GROUP_NULL;
  PMPI_Comm_group(MPI_COMM_WORLD, &world);
  PMPI_Comm_group(comm, &members);
  std::vector<int> places(world_ranks.size());
  PMPI_Group_translate_ranks(world, static_cast<int>(places.size()), world_ranks.data(), members,
                             places.data());
  PMPI_Group_free(&members);
  PMPI_Group_free(&world);
  return std::ranges::count(places, MPI_UNDEFINED) == 0;
}

}  // namespace

bool Aim::hits(const Call& call) const {
  return on_this_rank && (role == Role::any || (role == Role::root) == (call.rank == call.root)) &&
         call.ranks >= fewest_ranks && std::cmp_greater_equal(call.bytes(), fewest_bytes) &&
         holds(call.comm, company) && (percent == 100 || draw(100) < percent);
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
  const std::vector<int> at_fault = read_ranks("FAULTY_MPI_RANK");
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
      .on_this_rank = at_fault.empty() || std::ranges::count(at_fault, rank) > 0,
      .role =
          choose<Role>("FAULTY_MPI_ROLE", {{"any", Role::any}, {"root", Role::root}, {"other", Role::other}}),
      .peer = read_rank("FAULTY_MPI_PEER"),
      .extent =
          choose<Extent>("FAULTY_MPI_EXTENT",
                         {{"all", Extent::all}, {"range", Extent::range}, {"element", Extent::element}}),
      .percent = static_cast<std::size_t>(read_number("FAULTY_MPI_PERCENT", 1, 100).value_or(100)),
      .fewest_ranks = read_number("FAULTY_MPI_MIN_RANKS", 1, std::numeric_limits<int>::max()).value_or(1),
      .fewest_bytes = read_number("FAULTY_MPI_MIN_BYTES", 0, std::numeric_limits<int>::max()).value_or(0),
      .company = read_ranks("FAULTY_MPI_WITH"),
  };
}

std::optional<int> read_number(const char* variable, int least, int most) {
  const std::string_view value = setting(variable);
  if (value.empty()) return std::nullopt;
  const auto number = number_in(value, least, most);
  if (!number) refuse(fmt::format("{}='{}' must be from {} to {}", variable, value, least, most));
  return number;
}

std::string_view setting(const char* variable) {
  const char* value = std::getenv(variable);
  return value == nullptr ? "" : value;
}

}  // namespace faulty_mpi
