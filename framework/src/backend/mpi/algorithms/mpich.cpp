// MPICH's algorithms. It names them only in the descriptions of its variables, in the order of their numbers.
#include <algorithm>
#include <cctype>

#include <fmt/format.h>

#include "backend/mpi/algorithms/routes.hpp"
#include "util/text.hpp"

namespace dtest::mpi {
namespace {

bool has_text(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

/// Each line is "name - words". MPICH 4.0 leaves out the line breaks, so a name there follows the last word
/// before it.
std::vector<std::string> names_in(const std::string& description) {
  std::vector<std::string> names;
  for (std::size_t dash = 0; (dash = description.find(" - ", dash + 1)) != std::string::npos;) {
    const std::size_t end = description.find_last_not_of(' ', dash) + 1;
    std::size_t start = end;
    while (start > 0 && (std::isalnum(static_cast<unsigned char>(description[start - 1])) != 0 ||
                         description[start - 1] == '_'))
      --start;
    const std::string word = description.substr(start, end - start);
    std::size_t stem = word.size();
    for (const char* known :
         {"auto", "mpir", "nb", "smp", "sched_", "tsp_", "binomial", "brucks", "dissemination", "linear",
          "noncommutative", "pairwise", "recursive_", "reduce_scatter_", "release_gather", "ring", "scatter"})
      stem = std::min(stem, word.find(known));
    if (!has_text(description, "\n")) {
      names.push_back(word.substr(stem));
    } else if (start > 0 && description[start - 1] == '\n') {
      names.push_back(word);
    }
  }
  return names;
}

/// MPICH's own restrictions, and those that it only asserts.
std::set<Need> needs_of(std::string_view name, Form form) {
  using enum Collective;
  const Collective collective = form.collective;
  std::set<Need> needs;
  if (name.ends_with("smp") || name == "release_gather") needs.insert(Need::shared_host);
  if (name.ends_with("smp") && collective == scan) needs.insert(Need::ranks_by_host);
  if (name == "ccl" || name == "ipc_read") needs.insert(Need::gpu_memory);
  if (name.ends_with("noncommutative"))
    needs.insert(collective == reduce_scatter_v ? Need::equal_counts : Need::power_of_two);
  if ((name.ends_with("recursive_doubling") && (collective == all_gather || collective == all_gather_v)) ||
      name == "sched_scatter_recursive_doubling_allgather")
    needs.insert(Need::power_of_two);
  if (!name.starts_with("k_") &&
      (name.ends_with("reduce_scatter_gather") || name.ends_with("reduce_scatter_allgather")))
    needs.insert({Need::elements_to_halve, Need::built_in_type});
  if (collective == all_to_all || collective == all_to_all_v) {
    const bool takes_both =
        name == "nb" || name == "sched_auto" || (collective == all_to_all && name.starts_with("tsp_"));
    if (!takes_both)
      needs.insert(name.ends_with("inplace") || name.ends_with("replace") ? Need::in_place
                                                                          : Need::out_of_place);
  }
  return needs;
}

/// `stem` is such as MPIR_CVAR_BCAST. The device has the compositions and the algorithms for shared memory.
/// It would run the general algorithms only for a part of the call, or not at all.
Route route_past_the_site(const std::vector<ControlVariable>& variables, const std::string& stem,
                          bool in_device, const Setting& choice) {
  Route route{{choice}};
  require_value(route, variables, stem + "_DEVICE_COLLECTIVE", in_device ? 1 : 0);
  require_value(route, variables, "MPIR_CVAR_DEVICE_COLLECTIVES", 2, "percoll");
  // An algorithm's inner calls meet the choice again, and must fall back.
  require_value(route, variables, "MPIR_CVAR_COLLECTIVE_FALLBACK", 2, "silent");
  return route;
}

/// Only some compositions reach shared memory: the first, and for an all-reduce the one for a single host.
void reach_release_gather(Route& route, const std::vector<ControlVariable>& variables,
                          const std::string& stem, Collective collective) {
  const bool is_all_reduce = collective == Collective::all_reduce;
  if (is_all_reduce) route.needs.insert(Need::one_host);
  require_value(route, variables, stem + "_COMPOSITION", is_all_reduce ? 3 : 1);
  // A communicator's first calls would fall back.
  require_value(route, variables, "MPIR_CVAR_POSIX_NUM_COLLS_THRESHOLD", 0);
}

/// A composition says how the network (NM) and shared memory (SHM) share the work. Its line is "number
/// words".
void add_compositions(const std::vector<ControlVariable>& variables, const std::string& stem,
                      const ControlVariable& variable, Form form, Algorithms& all) {
  const std::string& text = variable.description;
  for (int number = 1; has_text(text, fmt::format(" {} ", number)); ++number) {
    const std::size_t start = text.find(fmt::format(" {} ", number));
    const std::string words = text.substr(start, text.find(fmt::format(" {} ", number + 1)) - start);
    Route& route = all[fmt::format("composition_{}", number)][form] =
        route_past_the_site(variables, stem, true, {&variable, number});
    if (!has_text(words, "NM only")) route.needs = {Need::shared_host};
    if (has_text(words, "SHM only")) route.needs.insert(Need::one_host);
    if (!has_text(words, "Multi leaders")) continue;
    route.needs.insert({Need::several_hosts, Need::equal_hosts, Need::ranks_by_host});
    if (form.collective == Collective::all_reduce) route.needs.insert(Need::element_for_each_rank);
  }
}

}  // namespace

Algorithms mpich_algorithms(const std::vector<ControlVariable>& variables) {
  constexpr std::string_view prefix = "MPIR_CVAR_";
  Algorithms all;
  for (const ControlVariable& variable : variables) {
    for (const std::string_view suffix : {"_COMPOSITION", "_POSIX_INTRA_ALGORITHM", "_INTRA_ALGORITHM"}) {
      if (!variable.name.starts_with(prefix) || !variable.name.ends_with(suffix)) continue;
      const std::string stem = variable.name.substr(0, variable.name.size() - suffix.size());
      const std::optional<Form> form = form_named(lower_case(stem.substr(prefix.size())));
      const bool in_device = suffix != "_INTRA_ALGORITHM";
      // The device gives each non-blocking call to the network, though shared memory has variables for some.
      if (!form || (in_device && !form->blocking)) continue;
      if (suffix == "_COMPOSITION") add_compositions(variables, stem, variable, *form, all);
      for (int value = -1; const std::string& name : names_in(variable.description)) {
        ++value;
        if (name == "auto" || name == "mpir" || name.empty()) continue;
        Route& route = all[name][*form] =
            route_past_the_site(variables, stem, in_device, {&variable, value, name});
        route.needs = needs_of(name, *form);
        if (name == "release_gather") reach_release_gather(route, variables, stem, form->collective);
      }
    }
  }
  return all;
}

}  // namespace dtest::mpi
