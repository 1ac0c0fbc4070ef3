// The values of --algo on MPI: the settings that each stands for, and the calls that it can take. Pure.
#pragma once

#include <map>
#include <optional>
#include <set>

#include <dtest/calls.hpp>

#include "backend/mpi/algorithms/control_variables.hpp"

namespace dtest::mpi {

/// Without it, the library would refuse the call, or run other code in silence.
enum class Need : std::uint8_t {
  two_ranks,
  three_ranks,
  even_ranks,
  power_of_two,
  whole_job,
  one_host,
  several_hosts,
  shared_host,
  equal_hosts,
  ranks_by_host,
  in_place,
  out_of_place,
  element_for_each_rank,
  elements_to_halve,
  segment_for_each_rank,
  two_segments,
  built_in_type,
  equal_counts,
  gpu_memory,
  known_component,
  no_rules_file,
  handed_to_ucc,
};

/// By default `tuned` makes no segments, and `segmented_ring` is then the plain ring.
inline constexpr int segment_bytes = 32768;

struct Setting {
  const ControlVariable* variable = nullptr;
  int value = 0;
  std::string text = std::to_string(value);  ///< As the environment would have it.
};

/// How an algorithm takes one collective in one form.
struct Route {
  std::vector<Setting> settings;
  std::set<Need> needs = {};
  /// Open MPI chooses a component for each communicator, and `tuned` its algorithm. All else goes call by
  /// call.
  bool at_creation = false;
};

struct Form {
  Collective collective;
  bool blocking;

  friend auto operator<=>(const Form&, const Form&) = default;
};

using Routes = std::map<Form, Route>;
/// By name. The routes point into the variables that they were made from.
using Algorithms = std::map<std::string, Routes>;

Algorithms open_mpi_algorithms(const std::vector<ControlVariable>& variables);
Algorithms mpich_algorithms(const std::vector<ControlVariable>& variables);

/// The variable that names a file of rules for this component of Open MPI, if they are in force. They
/// overrule a forced algorithm. Null otherwise.
const ControlVariable* rules_file_of(const std::vector<ControlVariable>& variables,
                                     const std::string& component);

/// Takes MPI's name in lower case, such as "iallreduce". Empty for a collective that dtest does not call.
std::optional<Form> form_named(std::string_view name);

/// Null if there is none.
const ControlVariable* find_variable(const std::vector<ControlVariable>& variables, const std::string& name);

/// Adds a setting if the variable exists and the site, or the default, gives it another value.
void require_value(Route& route, const std::vector<ControlVariable>& variables, const std::string& name,
                   int value, const char* text = nullptr);

/// Where a communicator's ranks are.
struct Placement {
  std::vector<int> hosts;  ///< A number for each rank.
  bool is_whole_job = true;
};

/// The first need that is not met, in words.
std::optional<std::string> unmet_need(const Route& route, const Placement& placement);
std::optional<std::string> unmet_need(const Route& route, int ranks, const Call& call, bool in_place);

/// Gives the variables their values for a scope.
class ScopedSettings {
 public:
  explicit ScopedSettings(const std::vector<Setting>& settings);
  ScopedSettings(const ScopedSettings&) = delete;
  ScopedSettings& operator=(const ScopedSettings&) = delete;
  ~ScopedSettings();

 private:
  const std::vector<Setting>& settings_;
};

}  // namespace dtest::mpi
