// Open MPI's components and algorithms. A plain name is `tuned`'s in a blocking call, and `libnbc`'s in the
// other form.
#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "backend/mpi/algorithms/routes.hpp"
#include "util/text.hpp"

namespace dtest::mpi {
namespace {

/// Above each component's default, but below those of `self` and of `cuda`, which wraps whichever is below
/// it.
constexpr int top_priority = 70;

/// The others serve other kinds of communicator, or only wrap a component.
bool competes(std::string_view component) {
  constexpr std::array others{"inter", "self", "ftagree", "cuda", "accelerator", "monitoring"};
  return std::ranges::count(others, component) == 0;
}

/// Where `tuned` and `libnbc` would run another algorithm in silence.
std::set<Need> needs_of_plain(std::string_view name, Form form) {
  using enum Collective;
  const auto [collective, blocking] = form;
  std::set<Need> needs;
  if (name == "two_proc") needs.insert(Need::two_ranks);
  if (name == "neighbor") needs.insert(Need::even_ranks);
  if (name == "recursive_doubling" && collective == all_gather) needs.insert(Need::power_of_two);
  if (name == "rabenseifner") needs.insert(Need::elements_to_halve);
  if (name == "rabenseifner" && collective == reduce && !blocking) needs.insert(Need::three_ranks);
  if ((name == "ring" && collective == all_reduce && blocking) || name.starts_with("scatter_allgather"))
    needs.insert(Need::element_for_each_rank);
  if (name == "segmented_ring") needs.insert(Need::segment_for_each_rank);
  if (name == "split_binary_tree") needs.insert(Need::two_segments);
  if (collective == all_to_all) needs.insert(Need::out_of_place);
  return needs;
}

class OpenMpiCatalogue {
 public:
  explicit OpenMpiCatalogue(const std::vector<ControlVariable>& variables) : variables_(variables) {
    for (const ControlVariable& variable : variables) {
      if (const auto component = between(variable.name, "coll_", "_priority")) add_component(*component);
    }
    for (const ControlVariable& variable : variables) {
      if (const auto call = between(variable.name, "coll_tuned_", "_algorithm")) add_plain(variable, *call);
      if (const auto call = between(variable.name, "coll_libnbc_", "_algorithm")) add_plain(variable, *call);
      if (const auto call = between(variable.name, "coll_adapt_", "_algorithm")) add_adapt(variable, *call);
    }
    // Open MPI 5 also has coll_han_use_CALL_algorithm, but heeds that only if it was set at the start.
    for (const std::string call : {"allgather", "allreduce", "bcast", "gather", "reduce", "scatter"}) {
      add_variant("han", "simple", call, {find_variable(variables, "coll_han_use_simple_" + call), 1});
      if (call.ends_with("reduce"))
        add_variant("han", "reproducible", call, {find_variable(variables, "coll_han_reproducible"), 1});
    }
  }

  Algorithms all;

 private:
  static std::optional<std::string> between(const std::string& name, std::string_view start,
                                            std::string_view end) {
    if (!name.starts_with(start) || !name.ends_with(end) || name.size() <= start.size() + end.size())
      return std::nullopt;
    return name.substr(start.size(), name.size() - start.size() - end.size());
  }

  void add_setting(Route& route, const std::string& name, int value) const {
    if (const ControlVariable* variable = find_variable(variables_, name))
      route.settings.push_back({variable, value});
  }

  [[nodiscard]] Route route_through(const std::string& component) const {
    Route route{.at_creation = true};
    for (const ControlVariable& variable : variables_) {
      const auto owner = between(variable.name, "coll_", "_priority");
      if (owner && competes(*owner) && (owner == component || variable.value >= top_priority))
        route.settings.push_back({&variable, owner == component ? top_priority : top_priority - 1});
    }
    return route;
  }

  void add_component(const std::string& component) {
    if (!competes(component) || component == "libnbc") return;  // That one is in use anyway.
    Route route = route_through(component);
    std::string calls =
        "allreduce bcast reduce allgather allgatherv reduce_scatter_block reduce_scatter alltoall alltoallv "
        "gather scatter barrier";
    if (component == "basic") {
      calls += " scan exscan";
    } else if (component == "sm") {
      calls = "allreduce barrier bcast reduce";
      route.needs = {Need::one_host};
    } else if (component == "han") {
      calls = "allgather allreduce barrier bcast gather reduce scatter";
      route.needs = {Need::several_hosts, Need::shared_host};
      if (rules_file_of(variables_, "han") != nullptr) route.needs.insert(Need::no_rules_file);
    } else if (component == "adapt") {
      calls = "bcast ibcast reduce ireduce";
    } else if (component == "sync") {
      calls = "bcast exscan gather reduce reduce_scatter scan scatter";
      add_setting(route, "coll_sync_barrier_before", 2);
      add_setting(route, "coll_sync_barrier_after", 3);
    } else if (component == "ucc") {
      calls =
          "allreduce iallreduce bcast ibcast reduce ireduce allgather iallgather allgatherv iallgatherv "
          "reduce_scatter_block "
          "ireduce_scatter_block reduce_scatter ireduce_scatter alltoall ialltoall alltoallv ialltoallv "
          "gather igather barrier ibarrier";
      route.needs = {Need::whole_job};  // It makes its context over MPI_COMM_WORLD.
      add_setting(route, "coll_ucc_enable", 1);
    } else if (component != "tuned") {
      route.needs = {Need::known_component};
    }
    for (const std::string_view call : split(calls, ' ')) {
      Route& own = all[component][form_named(call).value()] = route;
      if (component == "han") keep_in_plain_han(own, std::string{call});
      if (component == "ucc") keep_in_ucc(own, call);
    }
  }

  void keep_in_plain_han(Route& route, const std::string& call) const {
    if (call != "allreduce" && call != "barrier") route.needs.insert(Need::equal_hosts);
    require_value(route, variables_, "coll_han_use_simple_" + call, 0);
    require_value(route, variables_, "coll_han_use_" + call + "_algorithm", 0);
    if (call.ends_with("reduce")) require_value(route, variables_, "coll_han_reproducible", 0);
    // It hands the call to the component with this number. The description lists them as "6 = han;".
    const std::string chooser = "coll_han_" + call + "_dynamic_global_communicator_module";
    if (const ControlVariable* variable = find_variable(variables_, chooser)) {
      for (const std::string_view entry : split(variable->description, ';')) {
        if (entry.ends_with(" = han"))
          require_value(route, variables_, chooser, std::stoi(std::string{entry}));
      }
    }
  }

  void keep_in_ucc(Route& route, std::string_view call) const {
    if (!call.ends_with("barrier")) route.needs.insert(Need::built_in_type);
    if (call.find("alltoall") != std::string_view::npos ||
        call.find("reduce_scatter") != std::string_view::npos)
      route.needs.insert(Need::out_of_place);
    if (const ControlVariable* calls = find_variable(variables_, "coll_ucc_cts")) {
      const bool excludes = calls->text.starts_with('^');
      const std::string list = lower_case(calls->text.substr(excludes ? 1 : 0));
      if ((std::ranges::count(split(list, ','), call) > 0) == excludes)
        route.needs.insert(Need::handed_to_ucc);
    }
  }

  void add_plain(const ControlVariable& variable, const std::string& call) {
    const std::optional<Form> form = form_named(call);
    if (!form) return;
    for (const auto& [spelt, value] : variable.choices) {
      if (value == 0) continue;
      Route route = route_through(form->blocking ? "tuned" : "libnbc");
      route.settings.push_back({&variable, value, spelt});
      if (form->blocking) add_setting(route, "coll_tuned_use_dynamic_rules", 1);
      if (spelt == "segmented_ring" || spelt == "pipeline" || spelt == "chain" ||
          spelt == "split_binary_tree")
        add_setting(route, variable.name + "_segmentsize", segment_bytes);
      route.needs = needs_of_plain(spelt, *form);
      if (form->blocking && rules_file_of(variables_, "tuned") != nullptr)
        route.needs.insert(Need::no_rules_file);
      std::string name = spelt == "non-overlapping" ? "nonoverlapping" : spelt;
      std::ranges::replace(name, '-', '_');
      all[name][*form] = std::move(route);
    }
  }

  void add_adapt(const ControlVariable& variable, const std::string& call) {
    constexpr std::array trees{"in_order_binomial", "binary", "pipeline", "chain",
                               "linear"};  // After the default, 1.
    for (int value = 2; const char* tree : trees) {
      for (const std::string& form : {call, "i" + call}) add_variant("adapt", tree, form, {&variable, value});
      ++value;
    }
  }

  void add_variant(const std::string& component, const std::string& name, const std::string& call,
                   const Setting& setting) {
    const std::optional<Form> form = form_named(call);
    if (!form || setting.variable == nullptr || !all.contains(component) || !all[component].contains(*form))
      return;
    Route route = all[component][*form];
    route.settings.push_back(setting);
    all[component + "_" + name].try_emplace(*form, std::move(route));
  }

  const std::vector<ControlVariable>& variables_;
};

}  // namespace

const ControlVariable* rules_file_of(const std::vector<ControlVariable>& variables,
                                     const std::string& component) {
  const ControlVariable* file = find_variable(variables, "coll_" + component + "_dynamic_rules_filename");
  const ControlVariable* in_use = find_variable(
      variables, component == "han" ? "coll_han_use_dynamic_file_rules" : "coll_tuned_use_dynamic_rules");
  return file != nullptr && !file->text.empty() && in_use != nullptr && in_use->value != 0 ? file : nullptr;
}

Algorithms open_mpi_algorithms(const std::vector<ControlVariable>& variables) {
  return OpenMpiCatalogue{variables}.all;
}

}  // namespace dtest::mpi
