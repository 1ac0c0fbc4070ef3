// What a Job tells its plan and its reports about itself.
#include <fmt/format.h>

#include "backend/mpi/library.hpp"
#include "core/comm_options.hpp"
#include "core/errors.hpp"
#include "core/spelling.hpp"
#include "core/text.hpp"
#include "monitor/nccl_profiler.hpp"
#include "runner/job.hpp"

namespace dtest {
namespace {

/// Each algorithm with each protocol that the library has for some collective, on any hardware.
std::vector<detail::Choice> choices_of(const Backend& backend, const Scope& scope, CommSetup setup) {
  std::vector<detail::Choice> choices;
  for (std::size_t algorithm = 1; algorithm < scope.algorithms.size(); ++algorithm) {
    for (std::size_t protocol = scope.protocols.size() > 1 ? 1 : 0; protocol < scope.protocols.size();
         ++protocol) {
      setup.algorithm = scope.algorithms[algorithm];
      setup.protocol = protocol == 0 ? "" : scope.protocols[protocol];
      std::vector<Collective> collectives{Collective::all_reduce, Collective::broadcast, Collective::reduce,
                                          Collective::all_gather, Collective::reduce_scatter};
      std::erase_if(collectives, [&](Collective collective) {
        return backend.why_unsupported({.collective = collective, .count = 1}, scope.ranks, setup)
            .has_value();
      });
      if (!collectives.empty()) choices.push_back({algorithm, protocol, std::move(collectives)});
    }
  }
  return choices;
}

}  // namespace

Scope Job::scope() const {
  Scope scope{options_.level, static_cast<int>(active_.size()), {}, backend_->modes()};
  for (const auto& [key, value] : list_comm_options(options_.comm_options)) {
    if (key == "blocking" || backend_->heeds(key)) continue;
    throw UsageError(fmt::format("--comm-option {} would have no effect on {}; leave it out", key,
                                 backend_->library().description));
  }
  if (const auto blocking = options_.comm_options.blocking) {
    std::erase_if(scope.modes, [&](const std::string& mode) { return is_blocking(mode) != *blocking; });
    if (options_.selection.axes.contains("mode"))
      throw UsageError("--mode and --comm-option blocking both choose modes; leave out one");
    if (scope.modes.empty())
      throw UsageError(
          fmt::format("--comm-option blocking={}: {} has no such mode here", *blocking, entry_->name));
  }
  std::ranges::move(backend_->algorithms(), std::back_inserter(scope.algorithms));
  std::ranges::move(backend_->protocols(), std::back_inserter(scope.protocols));
  const CommSetup setup{.mode = scope.modes.at(0), .options = {.blocking = is_blocking(scope.modes.at(0))}};
  for (std::size_t index = 0; index < dtype_names.size(); ++index) {
    const auto dtype = static_cast<Dtype>(index);
    if (!backend_->why_unsupported(AllReduce{dtype, Op::sum, 1}, scope.ranks, setup))
      scope.dtypes.push_back(dtype);
    if (!backend_->why_unsupported(Broadcast{dtype, 1, 0}, scope.ranks, setup))
      scope.moved_dtypes.push_back(dtype);
  }
  scope.on_gpus = runtime_->has_streams();
  // A site may have turned a path off for a reason, so only an option that names it overrules that.
  for (const char* variable : {"NCCL_ALGO", "NCCL_PROTO"}) {
    const auto set = setup_.settings.find(variable);
    if (set == setup_.settings.end() || set->second.empty()) continue;
    if (!wants_every_algorithm(options_.selection, Level::standard)) return scope;
    throw UsageError(fmt::format("--algo all would overrule {}={}; leave out one of them", variable,
                                 printable_line(set->second)));
  }
  scope.choices = choices_of(*backend_, scope, setup);
  return scope;
}

RunInfo Job::describe_run() const {
  RunInfo info{.dtest_version = DTEST_VERSION,
               .started = utc_now(),
               .backend = entry_->name,
               .backend_version = backend_->library().description,
               .platform = std::string{runtime_->name()},
               .notice = placement_.notice,
               .versions = runtime_->versions(),
               .variables = recorded_variables(options_.varied),
               .seed = options_.seed,
               .level = std::string{name(options_.level)},
               .ranks = placement_.ranks,
               .reports_paths = backend_->reports_paths(),
               .blind_spot = backend_->blind_spot()};
  const auto add_notice = [&](const std::string& text) {
    info.notice += (info.notice.empty() ? "" : " ") + text;
  };
  if (const Shard shard = options_.selection.shard; shard.count > 1)
    add_notice(fmt::format("Only shard {} of {}.", shard.number, shard.count));
  if (!options_.rerun_failed.empty()) add_notice("Only the cases that an earlier run failed or left out.");
  if (options_.nccl_profiler && entry_->name != "nccl")
    add_notice("Without effect on this library: --nccl-profiler.");
  info.rerun_repeats = repeat_options(options_);
  info.rerun_selection = selection_options(options_);
  info.versions["mpi"] = mpi_library().description;
  const Variables settings = placement_.on_gpus ? users_settings_ : Variables{};
  const std::string start =
      printable_line(options_.launched_as.empty() ? relaunch_command(invocation_.launcher, peers_.size(),
                                                                     invocation_.program, settings)
                                                  : options_.launched_as);
  Variables inherited = algorithm_settings();
  std::erase_if(inherited, [&](const auto& entry) {
    const std::string& name = entry.first;
    return start.find(name.starts_with("OMPI_MCA_") ? " " + name.substr(9) + " " : name + "=") !=
           std::string::npos;
  });
  inherited.insert(settings.begin(), settings.end());
  info.rerun = assignments(inherited).empty() ? start : "env " + assignments(inherited) + " " + start;

  Variables others = algorithm_settings();
  others.merge(network_settings());
  for (const auto& [name, value] : nccl_settings(setup_.settings)) {
    if (!info.variables.contains(name) && is_public_variable(name)) others[name] = value;  // from nccl.conf
  }
  info.other_settings = others.empty() ? "none" : assignments(others);
  if (invocation_.command != nullptr) {
    info.command = invocation_.command->name;
    // Under another name, the program is the command.
    if (!file_name(invocation_.program).ends_with("_perf")) info.rerun += " " + info.command;
  }
  info.rerun += rerun_options(options_, entry_->name);
  if (monitor::nccl_profiler_loaded) info.rerun += " --nccl-profiler";
  if (invocation_.programme) invocation_.programme->describe(info);
  return info;
}

}  // namespace dtest
