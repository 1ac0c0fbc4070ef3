#include "runner/library_checks.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <filesystem>

#include <fmt/format.h>

#include "control/advice.hpp"
#include "core/errors.hpp"
#include "doctor/nccl_names.hpp"

namespace dtest {

void require_nccl_from(const std::string& folder, const std::string& backend) {
  if (backend != "nccl")
    throw SetupError(fmt::format("--nccl-lib would test no NCCL: the backend of this run is {}", backend));
  Dl_info loaded{.dli_fname = "the program itself"};
  dladdr(dlsym(RTLD_DEFAULT, "ncclGetVersion"), &loaded);
  std::error_code ignored;
  if (std::filesystem::equivalent(loaded.dli_fname, folder + "/libnccl.so.2", ignored)) return;
  throw SetupError(
      fmt::format("--nccl-lib: NCCL was loaded from {}, not from {}. Every host needs that folder, "
                  "and the launcher has to pass on LD_LIBRARY_PATH.",
                  loaded.dli_fname, folder));
}

void require_named_parts(doctor::Facts facts) {
  if (!facts.missing_files.empty()) throw SetupError(facts.missing_files.front() + "\n" + see_doctor);
  const auto names_plugin = [](const auto& entry) { return entry.first.ends_with("_PLUGIN"); };
  if (std::ranges::none_of(facts.settings, names_plugin)) return;
  doctor::add_nccl_facts(facts);
  for (const doctor::Plugin& plugin : facts.plugins) {
    const auto serves = [&](const doctor::Plugin& other) {
      return other.kind == plugin.kind && other.error.empty();
    };
    if (plugin.is_named && std::ranges::none_of(facts.plugins, serves)) {
      throw SetupError(fmt::format("NCCL would run without the {} plugin that its settings name: {}\n{}",
                                   plugin.kind, plugin.error, see_doctor));
    }
  }
}

void require_variables_read(const Options& options, const std::string& backend, doctor::Facts facts) {
  std::vector<std::string> names = options.varied;
  std::erase_if(names, [](const std::string& name) { return !doctor::looks_like_nccl(name); });
  for (const std::string& name : names) {
    if (doctor::is_nccl_name(name)) continue;
    facts.settings.try_emplace(name);
    if (backend == "nccl") doctor::add_nccl_facts(facts);
    if (facts.settings[name].read) continue;
    const std::string guess = doctor::probable_name(name, 2);
    throw UsageError(fmt::format("--env-matrix: neither NCCL nor a plugin of it reads {}{}", name,
                                 guess.empty() ? "" : "; did you mean " + guess + "?"));
  }
  if (names.empty() || backend == "nccl") return;
  const std::string why = fmt::format(
      "--env-matrix: {} has no effect on the backend of this run, {}, so its combinations would all be the "
      "same",
      names.front(), backend);
  if (options.backend == "auto") throw SetupError(why);
  throw UsageError(why);
}

}  // namespace dtest
