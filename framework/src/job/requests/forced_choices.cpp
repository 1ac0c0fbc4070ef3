#include "job/requests/forced_choices.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/axes.hpp"
#include "core/case_key.hpp"
#include "core/json.hpp"
#include "core/spelling.hpp"
#include "job/requests/unmet_requests.hpp"
#include "report/run_log.hpp"

namespace dtest {
namespace {

constexpr const char* forced_section = "forced";

}  // namespace

ForcedChoices::ForcedChoices(const Run& run, const std::vector<std::size_t>& fatal) {
  const auto saved = run.sections.find(forced_section);
  for (const Json& each : saved == run.sections.end() ? Json::array() : parse_json(saved->second))
    made_[{each.at("algorithm"), each.at("protocol")}] = each.at("tested");
  for (const std::size_t index : fatal) {
    const CaseKey key{run.cases[index].id};
    if (!key.text("algo").empty())
      made_[{std::string{key.text("algo")}, std::string{key.text("proto")}}] = true;
  }
}

void ForcedChoices::note(const CommSetup& setup, bool made, RunLog& log) {
  const auto [entry, is_new] = made_.try_emplace({setup.algorithm, setup.protocol}, made);
  if (!is_new && (entry->second || !made)) return;
  entry->second = made;
  Json all = Json::array();
  for (const auto& [choice, tested] : made_)
    all.push_back({{"algorithm", choice.first}, {"protocol", choice.second}, {"tested", tested}});
  log.set_section(forced_section, to_line(all));
}

std::optional<Failure> ForcedChoices::untested(const Options& options) const {
  std::map<std::string, bool> tested;
  const auto as_backend_spells = [&](const std::string& algorithm) {
    const auto found = std::ranges::find(made_, normalized(algorithm),
                                         [](const auto& entry) { return normalized(entry.first.first); });
    return found == made_.end() ? algorithm : found->first.first;
  };
  // A share of the plan need not have a call for each.
  const bool is_whole_plan = options.selection.shard.count == 1 && options.rerun_failed.empty();
  for (const auto& [axis, values] : options.selection.axes) {
    for (const std::string& value : values) {
      const std::string choice = normalized(value);
      if (is_whole_plan && axis_named(axis).role == AxisSpec::Role::path && choice != "auto" &&
          choice != "all")
        tested[fmt::format(" --{} {}", axis, axis == "algo" ? as_backend_spells(value) : choice)] = false;
    }
  }
  for (const auto& [choice, made] : made_) {
    const std::string algorithm = choice.first.empty() ? "" : " --algo " + choice.first;
    const std::string protocol = choice.second.empty() ? "" : " --proto " + choice.second;
    for (const std::string& words : {algorithm, protocol, options.fail_on_skip ? algorithm + protocol : ""}) {
      if (!words.empty()) tested[words] |= made;
    }
  }
  std::vector<std::string> choices;
  for (const auto& [words, made] : tested) {
    if (!made) choices.push_back(words);
  }
  if (choices.empty()) return std::nullopt;
  return never_tested(
      fmt::format("never tested:{}\nThe library ran no call on it. "
                  "The cases that passed do not depend on it.",
                  fmt::join(choices, ";")));
}

}  // namespace dtest
