#include "runner/run_info.hpp"

#include <ctime>
#include <utility>

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/comm_options.hpp"
#include "core/hash.hpp"
#include "core/text.hpp"
#include "runner/launcher.hpp"
#include "runner/variables.hpp"

namespace dtest {

std::string rerun_options(const Options& options, const std::string& backend) {
  std::string text = " --backend " + backend;
  if (options.surplus != Surplus::refuse) {
    text += fmt::format(" --surplus-ranks {}", surplus_names.at(static_cast<std::size_t>(options.surplus)));
  }
  if (options.seed != Options::default_seed) text += fmt::format(" --seed {}", options.seed);
  if (options.timeout != Options::default_timeout) text += fmt::format(" --timeout {}", options.timeout);
  for (const auto& [key, value] : list_comm_options(options.comm_options))
    text += " --comm-option " + shell_word(fmt::format("{}={}", key, value));
  if (options.strict) text += " --strict";
  if (options.fail_on_skip) text += " --fail-on-skip";
  return text + rerun_flags(options.doctest);
}

std::string repeat_options(std::uint64_t iteration, std::uint64_t repeats) {
  return (iteration > 1 ? fmt::format(" --iteration {}", iteration) : "") +
         (repeats > 1 ? fmt::format(" --repeat {}", repeats) : "");
}

std::string repeat_options(const Options& options) {
  return repeat_options(options.iteration, options.repeat.value_or(1)) +
         (options.duration > 0 ? fmt::format(" --duration {}", options.duration) : "");
}

std::string selection_options(const Options& options) {
  const Selection& selection = options.selection;
  std::string text = options.given.contains("level") ? fmt::format(" --level {}", name(options.level)) : "";
  const auto add = [&](std::string_view option, const std::vector<std::string>& values) {
    for (const std::string& value : values)
      text += fmt::format(" --{} {}", option, printable_line(shell_word(value)));
  };
  if (!options.expect_transport.empty()) add("expect-transport", {options.expect_transport});
  add("suite", selection.suites);
  add("case", selection.cases);
  add("exclude", selection.excluded);
  for (const auto& [axis, values] : selection.axes) add(axis, {fmt::format("{}", fmt::join(values, ","))});
  if (selection.shard.count > 1)
    text += fmt::format(" --shard {}/{}", selection.shard.number, selection.shard.count);
  return text;
}

std::string utc_now() { return fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr))); }

std::string digest_of(const std::vector<Case>& plan) {
  u64 hash = 0;
  for (const Case& planned : plan) hash = hash_text(planned.id, hash);
  return fmt::format("{} ({:016x})", counted(plan.size(), "case"), hash);
}

Run planned_run(RunInfo info, const std::vector<Case>& plan, const Options& options) {
  std::string decisive = fmt::format("{} {} {} {} {} {} {} {} {}", digest_of(plan), binary_identity(),
                                     info.backend, info.backend_version, info.ranks.size(), info.notice,
                                     options.seed, info.rerun_repeats, options.strict);
  if (options.fail_on_skip) decisive += " fail-on-skip";
  for (const auto& [key, value] : list_comm_options(options.comm_options))
    decisive += fmt::format(" {}={}", key, value);
  for (const auto& [name, value] : nccl_settings(info.variables))
    decisive += fmt::format(" {}={}", name, value);
  for (const auto& [name, value] : info.settings) decisive += fmt::format(" {}={}", name, value);
  if (!options.expect_transport.empty()) decisive += " transport=" + options.expect_transport;
  decisive += rerun_flags(options.doctest) + info.other_settings;
  info.plan = fmt::format("{:016x}", hash_text(decisive));
  Run run{std::move(info)};
  const Test* latest = nullptr;
  for (const Case& planned : plan) {
    if (std::exchange(latest, planned.test) != planned.test)
      run.tests.push_back({latest->suite, latest->name});
    run.cases.push_back({planned.id, run.tests.size() - 1});
  }
  return run;
}

}  // namespace dtest
