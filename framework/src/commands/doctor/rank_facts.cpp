#include "commands/doctor/rank_facts.hpp"

#include <filesystem>

#include <fmt/format.h>

#include "backend/mpi/library.hpp"
#include "backend/nccl/preflight/checks.hpp"
#include "backend/registry.hpp"
#include "os/build_id.hpp"
#include "platform/registry.hpp"
#include "preflight/json.hpp"
#include "util/text.hpp"

namespace dtest::doctor {
namespace {

void add_gpus(RankFacts& account, const Request& request) {
  const auto runtime = make_runtime(platform_of(request.options));
  try {
    account.probe = look_for_gpus(runtime.get());
  } catch (const Error& error) {
    account.probe.cause = printable(error.what());
  }
  if (!runtime) return;
  try {
    auto versions = runtime->versions();
    account.facts.versions["CUDA runtime"] = versions["cuda_runtime"];
    account.facts.versions["CUDA driver"] = versions["cuda_driver"];
  } catch (const Error&) {
    // ignored: the search for GPUs has met the same error
  }
  try {
    if (request.may_use_nccl())
      account.facts.versions["NCCL"] = find_backend("nccl")->make(*runtime, {})->library().description;
  } catch (const Error& error) {
    account.facts.nccl_error = printable(error.what());
  }
}

/// A host that lacks the folder of --nccl-lib loads another NCCL in silence.
void check_nccl_folder(Facts& facts, const std::filesystem::path& folder) {
  std::error_code ignored;
  if (std::filesystem::equivalent(facts.nccl_path, folder / "libnccl.so.2", ignored)) return;
  facts.nccl_error = fmt::format("--nccl-lib names {}, but {} was loaded", printable_line(folder.string()),
                                 facts.nccl_path.empty() ? "none" : facts.nccl_path);
}

}  // namespace

DTEST_JSON_FIELDS(RankFacts, facts, probe, error, step)

void look_around(const Request& request, const Progress& progress) {
  RankFacts account;
  const auto begin = [&](const char* step) {
    account.step = step;
    progress(to_line(account), request.timeout);
  };
  begin("reading the host's settings");
  add_cheap_facts(account.facts);
  if (request.may_use_nccl()) add_nccl_settings(account.facts);
  add_host_facts(account.facts);
  std::string options;
  for (const auto& [name, value] : request.options.given) {
    // --launched-as repeats the launcher's arguments, which may hold a secret.
    if (name != "launched-as")
      options += fmt::format("{}--{} {}", options.empty() ? "" : " ", name, shell_word(value));
  }
  account.facts.versions.insert({{"dtest", "build " + binary_identity()},
                                 {"MPI", mpi_library().description},
                                 {"options", options.empty() ? "no options" : printable_line(options)}});
  begin("asking CUDA for the GPUs");
  if (wants_gpus(request.options)) add_gpus(account, request);
  begin("loading NCCL's plugins");
  if (request.may_use_nccl()) add_nccl_facts(account.facts);
  if (!request.options.nccl_from.empty()) check_nccl_folder(account.facts, request.options.nccl_from);
  begin("ending");
}

}  // namespace dtest::doctor
