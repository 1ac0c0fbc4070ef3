#include "backend/variables.hpp"

#include <algorithm>

#include "backend/nccl/preflight/names.hpp"
#include "util/text.hpp"

namespace dtest {
namespace {

bool matches_any(std::initializer_list<std::string_view> globs, std::string_view name) {
  return std::ranges::any_of(globs,
                             [&](std::string_view glob) { return matches_glob(glob, std::string{name}); });
}

bool is_cuda_setting(std::string_view name) {
  return matches_any({"CUDA_DEVICE_MAX_CONNECTIONS", "CUDA_LAUNCH_BLOCKING", "CUDA_MODULE_LOADING"}, name);
}

bool is_device_variable(std::string_view name) {
  return is_cuda_setting(name) ||
         matches_any({"CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "NVIDIA_VISIBLE_DEVICES",
                      "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "ASCEND_RT_VISIBLE_DEVICES"},
                     name);
}

bool is_algorithm_setting(std::string_view name) {
  return is_cuda_setting(name) ||
         matches_any(
             {"OMPI_MCA_coll", "OMPI_MCA_coll_*", "OMPI_MCA_op", "OMPI_MCA_op_*", "MPIR_CVAR_*_ALGORITHM",
              "MPIR_CVAR_*DEVICE_COLLECTIVE*", "MPIR_CVAR_*_COMPOSITION", "UCC_*_TUNE", "UCC_CLS", "UCC_TLS"},
             name);
}

bool is_network_setting(std::string_view name) {
  return matches_any({"OMPI_MCA_pml", "OMPI_MCA_btl", "OMPI_MCA_mtl", "UCX_TLS", "UCX_NET_DEVICES",
                      "FI_PROVIDER", "FI_EFA_USE_DEVICE_RDMA", "OFI_NCCL_PROTOCOL"},
                     name);
}

template <class Wanted>
Variables variables_where(Wanted wanted) {
  Variables variables;
  for (const std::string& entry : environment_entries()) {
    const std::string name = entry.substr(0, entry.find('='));
    if (!wanted(name)) continue;
    variables[printable_line(name)] =
        is_public_variable(name) ? printable_line(environment(name.c_str())) : withheld;
  }
  return variables;
}

}  // namespace

bool is_public_variable(std::string_view name) {
  return preflight::has_public_value(name) || is_device_variable(name) || is_algorithm_setting(name) ||
         is_network_setting(name) || matches_any({"PATH", "LD_LIBRARY_PATH", "LD_PRELOAD"}, name);
}

Variables recorded_variables(const std::vector<std::string>& varied) {
  Variables variables = variables_where(
      [](const std::string& name) { return name.starts_with("NCCL_") || is_device_variable(name); });
  for (const std::string& name : varied) {
    if (variables.contains(name)) variables[name] = printable_line(environment(name.c_str()));
  }
  return variables;
}

void withhold_secrets(Variables& variables) {
  for (auto& [name, value] : variables) {
    if (!is_public_variable(name) && value != "(unset)") value = withheld;
  }
}

Variables nccl_settings(Variables variables) {
  std::erase_if(variables, [](const auto& entry) {
    const std::string& name = entry.first;
    return !name.starts_with("NCCL_") ||
           matches_any({"NCCL_DEBUG*", "NCCL_HOME", "NCCL_ROOT", "NCCL_VERSION"}, name);
  });
  return variables;
}

Variables algorithm_settings() { return variables_where(is_algorithm_setting); }

Variables missing_variables() {
  return variables_where([](const std::string& name) { return environment(name.c_str()) == missing_value; });
}

Variables network_settings() { return variables_where(is_network_setting); }

Variables differences(Variables own, const Variables& reference) {
  for (const auto& [name, value] : reference) {
    if (own.try_emplace(name, "(unset)").first->second == value) own.erase(name);
  }
  return own;
}

std::string assignments(const Variables& variables) {
  std::string text;
  for (const auto& [name, value] : variables) {
    if (value != withheld) text += (text.empty() ? "" : " ") + shell_word(name) + "=" + shell_word(value);
  }
  return text;
}

}  // namespace dtest
