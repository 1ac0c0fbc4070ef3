#include "job/run_info.hpp"

#include <utility>

#include <fmt/format.h>

#include "backend/variables.hpp"
#include "os/build_id.hpp"
#include "util/hash.hpp"
#include "util/text.hpp"

namespace dtest {

std::string repeat_options(std::uint64_t iteration, std::uint64_t repeats) {
  return spell_options(
      {.repeat = repeats > 1 ? std::optional{repeats} : std::nullopt, .iteration = iteration},
      {Effect::repeats});
}

std::string resume_options(const Options& options) {
  return spell_options(options, {Effect::verdict, Effect::repeats, Effect::whole_run}) +
         rerun_flags(options.doctest);
}

std::string digest_of(const std::vector<Case>& plan) {
  u64 hash = 0;
  for (const Case& planned : plan) hash = hash_text(planned.id, hash);
  return fmt::format("{} ({:016x})", counted(plan.size(), "case"), hash);
}

Run planned_run(RunInfo info, const std::vector<Case>& plan, const Options& options) {
  std::string decisive = fmt::format("{} {} {} {} {} {} {} {}", digest_of(plan), binary_identity(),
                                     info.backend, info.backend_version, info.ranks.size(),
                                     info.notices.text(), resume_options(options), info.other_settings);
  for (const auto& [name, value] : nccl_settings(info.variables))
    decisive += fmt::format(" {}={}", name, value);
  for (const auto& [name, value] : info.settings) decisive += fmt::format(" {}={}", name, value);
  info.plan = fmt::format("{:016x}", hash_text(decisive));
  Run run{std::move(info)};
  const Test* latest = nullptr;
  for (const Case& planned : plan) {
    if (std::exchange(latest, planned.test) != planned.test)
      run.tests.push_back({latest->suite, latest->name, printable_line(latest->file)});
    run.cases.push_back({planned.id, run.tests.size() - 1});
  }
  return run;
}

}  // namespace dtest
