// The file that nccl-tests writes under -J, as one table of a log.
#include <fmt/format.h>

#include "core/json.hpp"
#include "core/spelling.hpp"
#include "nccl_tests/log_tables.hpp"
#include "nccl_tests/log_text.hpp"
#include "util/errors.hpp"
#include "util/number.hpp"
#include "util/text.hpp"

namespace dtest {
namespace {

/// nccl-tests writes truth values and the root as strings.
std::string text_of(const Json& value) {
  return value.is_string() ? std::string{trimmed(value.get<std::string>())} : to_line(value);
}

std::uint64_t count_at(const Json& object, const char* key, std::optional<std::uint64_t> usual = {}) {
  if (usual && !object.contains(key)) return *usual;
  const auto count = to_number<std::uint64_t>(text_of(object.at(key)));
  if (!count) throw UsageError(fmt::format("\"{}\" is no whole number", key));
  return *count;
}

/// The value of a flag that "config" does not record in full, as in "-z 2", "-z2" or "--blocking=2".
std::optional<std::uint64_t> flag_in(const std::vector<std::string>& args, const std::string& letter,
                                     const std::string& name) {
  std::optional<std::uint64_t> value;
  for (std::size_t i = 1; i < args.size(); ++i) {
    if (args[i - 1] == letter || args[i - 1] == name) value = to_number<std::uint64_t>(args[i]);
    for (const std::string& start : {letter, name + "="}) {
      if (args[i].starts_with(start)) value = to_number<std::uint64_t>(args[i].substr(start.size()));
    }
  }
  return value;
}

void read_config(const Json& config, const std::vector<std::string>& args, LogTable& table) {
  table.grouped = count_at(config, "aggregated_iterations", 1);
  table.graph = count_at(config, "graph", 0);
  table.unalign = flag_in(args, "-u", "--unalign").value_or(0);
  table.sync = static_cast<int>(std::min<std::uint64_t>(flag_in(args, "-z", "--blocking").value_or(0), 3));

  // "devices" has one entry for each process, which drives nthreads * ngpus ranks.
  const Json devices = config.value("devices", Json::array());
  for (const Json& device : devices) {
    if (device.value("group", 0) != devices.front().value("group", 0)) continue;
    side_limits::ranks.check(count_at(device, "rank"));
    table.ranks.push_back({device.at("rank").get<int>(), printable_line(device.value("hostname", "")),
                           printable_line(device.value("device_info", ""))});
  }
  table.least_ranks = table.ranks.size();
  for (const char* key : {"nthreads", "ngpus"}) {
    side_limits::ranks.check(count_at(config, key, 1));
    table.least_ranks *= count_at(config, key, 1);
    side_limits::ranks.check(table.least_ranks);
  }
}

LogRow row_of(const Json& result, LogTable& table) {
  LogRow row{table.rows.size() + 1, count_at(result, "size"), count_at(result, "count"),
             parse_dtype(text_of(result.at("type")))};
  if (const std::string op = text_of(result.value("redop", Json("none"))); !op.empty() && op != "none")
    row.op = parse_op(op);
  if (text_of(result.value("root", Json(-1))) != "-1") {
    side_limits::ranks.check(count_at(result, "root"));
    row.root = static_cast<int>(count_at(result, "root"));
  }
  for (const char* key : {"out_of_place", "in_place"}) {
    const Json half = result.value(key, Json());
    const auto figure = [&](const char* name) {
      return half.contains(name) ? number_in(text_of(half.at(name))) : std::nullopt;
    };
    table.cpu_time = table.cpu_time || half.contains("cpu_time");
    row.halves.push_back(
        {figure(table.cpu_time ? "cpu_time" : "time"), figure("alg_bw"), figure("bus_bw"), figure("nwrong")});
  }
  return row;
}

Log log_of(const Json& json) {
  Log log;
  LogTable& table = log.tables.emplace_back(LogTable{.line = 1, .row_word = "result"});
  const auto args = json.at("args").get<std::vector<std::string>>();
  if (!args.empty()) table.program = file_name(args.front());
  read_config(json.value("config", Json::object()), args, table);
  if (const std::uint64_t code = count_at(json, "nccl_version", 0); code > 0)
    log.facts["library"] = {nccl_library_name(code)};
  if (json.contains("results")) {
    side_limits::rows.check(json.at("results").size());
    for (const Json& result : json.at("results"))
      table.rows.push_back(
          prefixed(fmt::format("result {}: ", table.rows.size() + 1), [&] { return row_of(result, table); }));
  }

  if (!json.contains("out_of_bounds")) log.problems.emplace_back("the launch was cut short");
  // Older versions misspell the last key.
  for (const char* key : {"out_of_bounds", "average_bus_bandwidth", "average_bus_bandwidith"}) {
    if (!json.contains(key)) continue;
    const std::string okay = text_of(json.at(key).at("okay"));
    if ((okay != "true" && okay != "unchecked") || count_at(json.at(key), "count", 0) > 0)
      log.problems.push_back(fmt::format("\"{}\" is not okay", key));
  }
  table.passed = log.problems.empty();
  return log;
}

}  // namespace

bool is_nccl_tests_json(std::string_view text) {
  const auto has = [&](std::string_view key) { return text.find(key) != std::string_view::npos; };
  return trimmed(text).starts_with('{') && has("\"args\"") && !has("\"schema\"") && !has("\"format\"") &&
         (has("\"out_of_place\"") || has("\"nccl_version\"") || (has("\"version\"") && has("\"env\"")));
}

Log parse_nccl_tests_json(std::string_view text) {
  try {
    return log_of(parse_json(text));
  } catch (const UsageError&) {
    throw;
  } catch (const Json::parse_error& error) {  // Its own message quotes the file.
    throw UsageError(fmt::format("byte {}: the JSON is damaged or was cut short", error.byte));
  } catch (const std::exception& error) {
    throw UsageError(fmt::format("the JSON is not that of nccl-tests: {}", printable(error.what(), 200)));
  }
}

}  // namespace dtest
