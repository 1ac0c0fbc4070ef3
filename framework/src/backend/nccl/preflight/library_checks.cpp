// Whether the NCCL that a rank has loaded is the one that the user asked to test.
#include "backend/library_checks.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <filesystem>

#include <fmt/format.h>

#include "backend/nccl/preflight/checks.hpp"
#include "backend/nccl/preflight/names.hpp"
#include "backend/nccl/preflight/transports.hpp"
#include "util/errors.hpp"

namespace dtest {

namespace {

/// A host that lacks the folder of --nccl-lib loads another NCCL in silence, and would qualify that one.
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

/// NCCL goes on in silence without a plugin or a file that its settings name.
void require_named_parts(preflight::Facts facts) {
  if (!facts.missing_files.empty()) throw SetupError(facts.missing_files.front() + "\n" + see_doctor);
  const auto names_plugin = [](const auto& entry) { return entry.first.ends_with("_PLUGIN"); };
  if (std::ranges::none_of(facts.settings, names_plugin)) return;
  preflight::add_nccl_facts(facts);
  for (const preflight::Plugin& plugin : facts.plugins) {
    const auto serves = [&](const preflight::Plugin& other) {
      return other.kind == plugin.kind && other.error.empty();
    };
    if (plugin.is_named && std::ranges::none_of(facts.plugins, serves)) {
      throw SetupError(fmt::format("NCCL would run without the {} plugin that its settings name: {}\n{}",
                                   plugin.kind, plugin.error, see_doctor));
    }
  }
}

/// A variable of --env-matrix that nothing reads would make every combination the same.
void require_variables_read(const LibraryRequest& request, preflight::Facts facts) {
  const std::string& backend = request.backend;
  std::vector<std::string> names = request.varied;
  std::erase_if(names, [](const std::string& name) { return !preflight::looks_like_nccl(name); });
  for (const std::string& name : names) {
    if (preflight::is_nccl_name(name)) continue;
    facts.settings.try_emplace(name);
    if (backend == "nccl") preflight::add_nccl_facts(facts);
    if (facts.settings[name].read) continue;
    const std::string guess = preflight::probable_name(name, 2);
    throw UsageError(fmt::format("--env-matrix: neither NCCL nor a plugin of it reads {}{}", name,
                                 guess.empty() ? "" : "; did you mean " + guess + "?"));
  }
  if (names.empty() || backend == "nccl") return;
  const std::string why = fmt::format(
      "--env-matrix: {} has no effect on the backend of this run, {}, so its combinations would all be the "
      "same",
      names.front(), backend);
  if (!request.is_named) throw SetupError(why);
  throw UsageError(why);
}

void prepare_nccl(const LibraryRequest& request, preflight::Facts& facts) {
  const bool runs = request.backend == "nccl";
  if (!request.folder.empty() && !request.only_lists) require_nccl_from(request.folder, request.backend);
  if (runs) preflight::add_nccl_settings(facts);
  if (!facts.endless_files.empty())
    throw UsageError(facts.endless_files.front() + "; NCCL needs a plain file of a usual size");
  require_variables_read(request, facts);
  if (runs && !request.only_lists) require_named_parts(facts);
}

std::vector<preflight::Check> judge_nccl(const preflight::Ranks& ranks) {
  return {check_variables(ranks), check_names(ranks, false), check_files(ranks)};
}

}  // namespace

const LibraryChecks nccl_checks{prepare_nccl, judge_nccl, judge_transports};

}  // namespace dtest
