// What a Job tells its plan and its reports about itself.
#include <fmt/format.h>

#include "backend/mpi/library.hpp"
#include "core/calls.hpp"
#include "core/comm_options.hpp"
#include "core/spelling.hpp"
#include "job/job.hpp"
#include "monitor/sources.hpp"
#include "util/errors.hpp"
#include "util/text.hpp"
#include "world/registration/registration.hpp"

namespace dtest {
namespace {

/// Each algorithm with each protocol that the library has in this mode for some collective, on any hardware.
std::vector<detail::Choice> choices_in(const std::string& mode, const Backend& backend, const Scope& scope) {
  CommSetup setup{.mode = mode, .options = {.blocking = is_blocking(mode)}};
  const auto only_if = backend.has_nonblocking_algorithms() ? setup.options.blocking : std::nullopt;
  std::vector<detail::Choice> choices;
  for (std::size_t algorithm = 1; algorithm < scope.algorithms.size(); ++algorithm) {
    for (std::size_t protocol = scope.protocols.size() > 1 ? 1 : 0; protocol < scope.protocols.size();
         ++protocol) {
      setup.algorithm = scope.algorithms[algorithm];
      setup.protocol = protocol == 0 ? "" : scope.protocols[protocol];
      std::vector<Collective> collectives = all_collectives();
      std::erase_if(collectives, [&](Collective collective) {
        return !backend.has_algorithms_for(collective) ||
               backend.why_unsupported({.collective = collective, .count = 1}, scope.ranks, setup)
                   .has_value();
      });
      if (!collectives.empty()) choices.push_back({algorithm, protocol, std::move(collectives), only_if});
    }
  }
  return choices;
}

std::vector<detail::Choice> choices_of(const Backend& backend, const Scope& scope) {
  std::vector<detail::Choice> choices = choices_in(scope.modes.front(), backend, scope);
  const auto other = std::ranges::find(scope.modes, !is_blocking(scope.modes.front()), is_blocking);
  if (backend.has_nonblocking_algorithms() && other != scope.modes.end())
    std::ranges::move(choices_in(*other, backend, scope), std::back_inserter(choices));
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
  for (const MemoryKind kind : {MemoryKind::registered, MemoryKind::window}) {
    if (!why_no_collectives_on(kind, *backend_)) scope.memories.push_back(kind);
  }
  scope.host_gpus = host_gpus_;
  for (auto number = 0; number <= static_cast<int>(Extension::scans); ++number) {
    if (!backend_->why_without(static_cast<Extension>(number)))
      scope.extensions.push_back(static_cast<Extension>(number));
  }
  // A site may have turned a path off for a reason, so only an option that names it overrules that.
  const std::vector<PinnedChoice> pinned = backend_->pinned_choices();
  for (const auto& [axis, assignment, in_environment] : pinned) {
    const bool is_named = in_environment && options_.selection.axes.contains(axis);
    if (is_named || wants_every_algorithm(options_.selection, Level::standard))
      throw UsageError(fmt::format("--{} would overrule {}; leave out one of them",
                                   is_named ? axis : "algo all", assignment));
  }
  if (pinned.empty()) scope.choices = choices_of(*backend_, scope);
  return scope;
}

RunInfo Job::describe_run() const {
  RunInfo info{.dtest_version = DTEST_VERSION,
               .started = utc_now(),
               .backend = entry_->name,
               .backend_version = backend_->library().description,
               .platform = std::string{runtime_->name()},
               .notices = placement_.notices,
               .versions = runtime_->versions(),
               .variables = recorded_variables(options_.varied),
               .seed = options_.seed,
               .level = std::string{name(options_.level)},
               .ranks = placement_.ranks,
               .reports_paths = backend_->reports_paths(),
               .blind_spot = backend_->blind_spot()};
  if (const Shard shard = options_.selection.shard; shard.count > 1)
    info.notices.add(Notice::Topic::selection,
                     fmt::format("Only shard {} of {}.", shard.number, shard.count));
  if (!options_.rerun_failed.empty())
    info.notices.add(Notice::Topic::selection, "Only the cases that an earlier run failed or left out.");
  if (wants_every_algorithm(options_.selection, options_.level)) {
    for (const PinnedChoice& pinned : backend_->pinned_choices())
      info.notices.add(
          Notice::Topic::selection,
          fmt::format("NOT every algorithm was tested, as that would overrule {}.", pinned.assignment));
  }
  Options effective = options_;
  effective.backend = entry_->name;
  effective.nccl_profiler = monitor::call_profiler != nullptr;
  if (options_.nccl_profiler && !effective.nccl_profiler)
    info.notices.add(Notice::Topic::other, "Without effect on this library: --nccl-profiler.");
  info.rerun_repeats = spell_options(options_, {Effect::repeats});
  info.rerun_selection = spell_options(options_, {Effect::selection, Effect::whole_run});
  info.versions["mpi"] = mpi_library().description;
  const Variables settings = placement_.on_gpus ? users_settings_ : Variables{};
  const std::string start =
      printable_line(options_.launched_as.empty() ? relaunch_command(invocation_.launcher, peers_.size(),
                                                                     invocation_.line.program, settings)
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
  info.command = invocation_.line.command->name;
  if (invocation_.job_command && !invocation_.line.is_implied) info.rerun += " " + info.command;
  info.rerun += spell_options(effective, {Effect::placement, Effect::verdict, Effect::deadline}) +
                rerun_flags(options_.doctest);
  if (invocation_.job_command) invocation_.job_command->describe(info);
  return info;
}

LibraryRequest Job::library_request() const {
  return {entry_->name,
          options_.backend != "auto",
          options_.list,
          options_.nccl_from,
          options_.varied,
          options_.expect_transport,
          options_.comm_options.net_name.value_or("")};
}

}  // namespace dtest
