#include "core/json.hpp"

#include "core/coverage.hpp"
#include "core/timing.hpp"

namespace dtest {

DTEST_JSON_FIELDS(Hypothesis, cause, strong, suspect, detail, foreign, local)
DTEST_JSON_FIELDS(WrongOutput, team, trial, collective, ranks, count, elements, first, last, at_edge, sources,
                  hypotheses, wrong, map)
DTEST_JSON_FIELDS(Damage, rank, count, first, last, wrong, map)
DTEST_JSON_FIELDS(SourceLocation, file, line)
DTEST_JSON_FIELDS(Finding, kind, site, text, known, received, witness, clue, call, had_data, location,
                  is_stray_write)
DTEST_JSON_FIELDS(PathUse, collective, algorithm, protocol, min_bytes, max_bytes, ranks)
DTEST_JSON_FIELDS(FallBack, collective, asked, got, is_missed)
DTEST_JSON_FIELDS(RankInfo, rank, host, device, ordinal, uuid, bus_id, idle, variables, pid, further_bus_ids)
DTEST_JSON_FIELDS(GroupTiming, ranks, bus_bytes, low_us, median_us, high_us)
DTEST_JSON_FIELDS(Timing, bytes, bus_factor, calls, checked, covered, wrong, launches, fastest_rank_us,
                  slowest_rank_us, slowest_rank, groups)

namespace plain_fields {
DTEST_JSON_FIELDS(Failure, kind, site, culprits, seen_by, message, rerun, known, fits, damage, path)
DTEST_JSON_FIELDS(RunInfo, dtest_version, command, settings, started, backend, backend_version, platform,
                  versions, variables, seed, level, rerun, rerun_repeats, rerun_selection, plan, ranks,
                  reports_paths, blind_spot, other_settings)
}  // namespace plain_fields

void to_json(Json& json, const Failure& failure) {
  plain_fields::to_json(json, failure);
  if (failure.location.line > 0) json["location"] = failure.location;
  if (!failure.suspects.empty()) json["suspects"] = failure.suspects;
  if (!failure.experiment.empty()) json["experiment"] = failure.experiment;
  if (!failure.link.empty()) json["link"] = failure.link;
}

void from_json(const Json& json, Failure& failure) {
  plain_fields::from_json(json, failure);
  failure.location = json.value("location", SourceLocation{});
  failure.suspects = json.value("suspects", std::vector<int>{});
  failure.experiment = json.value("experiment", "");
  failure.link = json.value("link", std::vector<int>{});
  const auto* found = std::ranges::find(diagnosis_names, failure.site);
  if (found != diagnosis_names.end())
    failure.diagnosis = static_cast<Diagnosis>(found - diagnosis_names.begin());
}

void to_json(Json& json, const RunInfo& info) {
  plain_fields::to_json(json, info);
  json["notice"] = info.notices.text();
  for (const auto& [topic, text] : info.notices.all)
    json["notices"].push_back(
        {{"topic", Notice::topic_names.at(static_cast<std::size_t>(topic))}, {"text", text}});
}

void from_json(const Json& json, RunInfo& info) {
  plain_fields::from_json(json, info);
  for (const Json& notice : json.value("notices", Json::array()))
    info.notices.add(enum_named<Notice::Topic>(notice.at("topic"), Notice::topic_names), notice.at("text"));
  if (info.notices.all.empty()) info.notices.add(Notice::Topic::other, json.value("notice", ""));
}

void to_json(Json& json, const Coverage& coverage) {
  if (json.is_null()) json = Json::object();
  if (!coverage.paths.empty()) json["paths"] = coverage.paths;
  if (!coverage.transports.empty()) json["transports"] = coverage.transports;
  if (!coverage.offered.empty()) json["offered"] = coverage.offered;
  if (!coverage.fall_backs.empty()) json["fall_backs"] = coverage.fall_backs;
}

void from_json(const Json& json, Coverage& coverage) {
  coverage.paths = json.value("paths", std::vector<PathUse>{});
  coverage.transports = json.value("transports", std::set<std::string>{});
  coverage.offered = json.value("offered", std::vector<PathUse>{});
  coverage.fall_backs = json.value("fall_backs", std::set<FallBack>{});
}

// Nearly every case passes, so empty fields are left out.
void to_json(Json& json, const Outcome& outcome) {
  json["status"] = outcome.status;
  json["seconds"] = outcome.seconds;
  if (!outcome.reason.empty()) json["reason"] = outcome.reason;
  if (!outcome.failures.empty()) json["failures"] = outcome.failures;
  if (!outcome.notes.empty()) json["notes"] = outcome.notes;
  if (outcome.interrupted) json["interrupted"] = true;
  if (outcome.timing) json["timing"] = *outcome.timing;
  if (outcome.coverage) to_json(json, *outcome.coverage);
  if (outcome.repeats == 0) return;
  json["repeats"] = outcome.repeats;
  json["failed_repeats"] = outcome.failed_repeats;
}

void from_json(const Json& json, Outcome& outcome) {
  outcome.status = json.at("status").get<Status>();
  outcome.seconds = json.value("seconds", 0.0);
  outcome.reason = json.value("reason", "");
  outcome.failures = json.value("failures", std::vector<Failure>{});
  outcome.notes = json.value("notes", std::vector<std::string>{});
  outcome.interrupted = json.value("interrupted", false);
  if (json.contains("timing")) outcome.timing = std::make_shared<Timing>(json.at("timing").get<Timing>());
  if (auto coverage = json.get<Coverage>(); !coverage.empty())
    outcome.coverage = std::make_shared<Coverage>(std::move(coverage));
  outcome.repeats = json.value("repeats", std::uint64_t{0});
  outcome.failed_repeats = json.value("failed_repeats", std::uint64_t{0});
}

std::string to_line(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

// The parser's own callback could tell the depth, but takes quadratic time on an array of objects.
Json parse_json(std::string_view text) {
  constexpr int deepest = 16;
  int depth = 0;
  bool quoted = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"') quoted = !quoted;
    if (c == '\\') ++at;
    if (!quoted && (c == ']' || c == '}')) --depth;
    if (!quoted && (c == '[' || c == '{') && ++depth > deepest) throw Error("nested too deeply");
  }
  return Json::parse(text);
}

}  // namespace dtest
