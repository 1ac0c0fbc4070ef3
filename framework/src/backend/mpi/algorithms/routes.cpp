#include "backend/mpi/algorithms/routes.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "core/format.hpp"

namespace dtest::mpi {

std::optional<Form> form_named(std::string_view name) {
  using enum Collective;
  constexpr auto names =
      std::to_array<std::pair<std::string_view, Collective>>({{"allreduce", all_reduce},
                                                              {"bcast", broadcast},
                                                              {"reduce", reduce},
                                                              {"allgather", all_gather},
                                                              {"allgatherv", all_gather_v},
                                                              {"reduce_scatter_block", reduce_scatter},
                                                              {"reduce_scatter", reduce_scatter_v},
                                                              {"alltoall", all_to_all},
                                                              {"alltoallv", all_to_all_v},
                                                              {"gather", gather},
                                                              {"scatter", scatter},
                                                              {"barrier", barrier},
                                                              {"scan", scan},
                                                              {"exscan", exscan}});
  const bool blocking = !name.starts_with('i');
  for (const auto& [known, collective] : names) {
    if (known == name.substr(blocking ? 0 : 1)) return Form{collective, blocking};
  }
  return std::nullopt;
}

const ControlVariable* find_variable(const std::vector<ControlVariable>& variables, const std::string& name) {
  const auto found = std::ranges::find(variables, name, &ControlVariable::name);
  return found == variables.end() ? nullptr : &*found;
}

void require_value(Route& route, const std::vector<ControlVariable>& variables, const std::string& name,
                   int value, const char* text) {
  const ControlVariable* variable = find_variable(variables, name);
  if (variable != nullptr && variable->value != value)
    route.settings.push_back({variable, value, text != nullptr ? text : std::to_string(value)});
}

std::optional<std::string> unmet_need(const Route& route, const Placement& placement) {
  const std::vector<int>& hosts = placement.hosts;
  const std::size_t ranks = hosts.size();
  std::map<int, std::size_t> sizes;
  std::size_t stretches = 0;
  for (std::size_t rank = 0; rank < ranks; ++rank) {
    ++sizes[hosts[rank]];
    if (rank == 0 || hosts[rank] != hosts[rank - 1]) ++stretches;
  }
  const bool are_equal =
      std::ranges::all_of(sizes, [&](const auto& host) { return host.second * sizes.size() == ranks; });
  for (const auto& [need, is_met, words] :
       {std::tuple{Need::two_ranks, ranks == 2, "two ranks"},
        {Need::three_ranks, ranks >= 3, "three ranks or more"},
        {Need::even_ranks, ranks % 2 == 0, "an even number of ranks"},
        {Need::power_of_two, std::has_single_bit(ranks), "a number of ranks that is a power of two"},
        {Need::whole_job, placement.is_whole_job, "all ranks of the job"},
        {Need::one_host, sizes.size() == 1, "all ranks on one host"},
        {Need::several_hosts, sizes.size() > 1, "several hosts"},
        {Need::shared_host, sizes.size() < ranks, "a host with several ranks"},
        {Need::equal_hosts, are_equal, "the same number of ranks on each host"},
        {Need::ranks_by_host, stretches == sizes.size(), "the ranks of each host in a row"},
        {Need::equal_counts, false, "the same count for each rank"},
        {Need::gpu_memory, false, "buffers on a GPU"},
        {Need::no_rules_file, false, "a job without a file of dynamic rules"},
        {Need::handed_to_ucc, false, "a coll_ucc_cts that has this call"},
        {Need::known_component, false, "a dtest that knows which calls this component takes"}}) {
    if (!is_met && route.needs.contains(need)) return words;
  }
  return std::nullopt;
}

std::optional<std::string> unmet_need(const Route& route, int ranks, const Call& call, bool in_place) {
  const Format format = format_of(call.dtype);
  const auto members = static_cast<std::size_t>(ranks);
  const std::size_t segment = segment_bytes / size_of(call.dtype);
  for (const auto& [need, is_met, words] :
       {std::tuple{Need::in_place, in_place, "a call in place"},
        {Need::out_of_place, !in_place, "two buffers"},
        {Need::element_for_each_rank, call.count >= members, "more elements"},
        {Need::elements_to_halve, call.count >= std::bit_floor(members), "more elements"},
        {Need::segment_for_each_rank, call.count >= members * segment, "more elements"},
        {Need::two_segments, call.count >= 2 * segment, "more elements"},
        {Need::built_in_type, !format.is_float || format.bytes >= 4, "a type of MPI's own"}}) {
    if (!is_met && route.needs.contains(need)) return words;
  }
  return std::nullopt;
}

ScopedSettings::ScopedSettings(const std::vector<Setting>& settings) : settings_(settings) {
  for (const Setting& setting : settings_) setting.variable->set(setting.value);
}

ScopedSettings::~ScopedSettings() {
  for (const Setting& setting : settings_) setting.variable->set(setting.variable->value);
}

}  // namespace dtest::mpi
