// What dtest records of the environment. Any variable may hold a secret, so only those that are known to bear
// on the result give their values.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace dtest {

using Variables = std::map<std::string, std::string>;

/// Stands for a value that is not recorded.
inline constexpr const char* withheld = "(set)";

/// What a rerun line gives a variable that the shell has no value for.
inline constexpr const char* missing_value = "not-set-for-the-rerun";

/// The variables that have it.
Variables missing_variables();

/// Whether the variable's value may be shown.
bool is_public_variable(std::string_view name);

/// NCCL's and the device's variables. Those in `varied` are axes of the run, and so give their values too.
Variables recorded_variables(const std::vector<std::string>& varied = {});

/// For those of a stored run, which may have any value.
void withhold_secrets(Variables& variables);

/// Those of `variables` that may change what NCCL does.
Variables nccl_settings(Variables variables);

/// The variables that choose the code of MPI's collectives, and how CUDA runs kernels.
Variables algorithm_settings();

/// The variables that choose MPI's or a plugin's network.
Variables network_settings();

/// The entries of `own` that differ from `reference`, with "(unset)" for those that it lacks.
Variables differences(Variables own, const Variables& reference);

/// "A=1 B=2" for a shell, without those whose value is withheld.
std::string assignments(const Variables& variables);

}  // namespace dtest
