// Finds the launches in a file or folder. Nothing here writes, locks or repairs.
#include <algorithm>
#include <iterator>

#include <fmt/format.h>

#include "compare/log_cases.hpp"
#include "compare/log_text.hpp"
#include "compare/side.hpp"
#include "core/errors.hpp"
#include "core/json.hpp"
#include "core/text.hpp"
#include "report/files.hpp"
#include "report/formats.hpp"
#include "report/journal.hpp"
#include "report/results_folder.hpp"

namespace dtest {
namespace {

namespace fs = std::filesystem;

Run run_in_journal(std::string_view text) {
  Run run = journal::replay(text).run;
  if (run.state == Run::State::open) run.state = Run::State::cut_short;
  return run;
}

Run run_in_results(const Json& results) {
  if (const Json& schema = results.at("schema"); schema != results_schema) {
    throw UsageError(fmt::format("it has schema {}, and this dtest reads schema {}: use a newer dtest",
                                 printable(to_line(schema), 40), results_schema));
  }
  Json info = results;
  info.erase("cases");
  info["backend"] = results.at("backend").at("name");
  info["backend_version"] = results.at("backend").at("version");
  Run run{info.get<RunInfo>(), {{"bench", "bench"}}};
  for (const Json& record : results.at("cases").get_ref<const Json::array_t&>()) {
    const auto id = record.at("id").get<std::string>();
    if (constexpr std::string_view incident = "dtest/"; id.starts_with(incident)) {
      run.incidents.push_back({id.substr(incident.size()), record.get<Outcome>()});
    } else {
      run.cases.push_back({id, 0, record.get<Outcome>()});
    }
  }
  const int code = results.value("exit_code", exit_code::passed);
  run.state = code == exit_code::cut_short                         ? Run::State::cut_short
              : code == exit_code::usage && !run.incidents.empty() ? Run::State::setup_failed
                                                                   : Run::State::complete;
  return run;
}

/// None if the file is neither a journal nor a results.json.
std::optional<Run> run_in(const fs::path& path, std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\n"), text.size()));
  const std::string_view first_line = text.substr(0, text.find('\n'));
  const auto has = [](std::string_view in, std::string_view key) {
    return in.starts_with('{') && in.find(key) != std::string_view::npos;
  };
  try {
    if (path.filename() == "results.json" || (has(text, "\"schema\"") && !has(first_line, "\"format\"")))
      return run_in_results(parse_json(text));
    if (path.filename() == "journal.jsonl" || (has(first_line, "\"format\"") && has(first_line, "\"run\"")))
      return run_in_journal(text);
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("{}: {}", path.string(), error.what()));
  } catch (const std::exception& error) {
    throw UsageError(fmt::format("{} is damaged: {}", path.string(), printable(error.what(), 200)));
  }
  return std::nullopt;
}

std::vector<fs::path> entries_of(const fs::path& folder) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator next{folder, error}; !error && next != fs::end(next); next.increment(error)) {
    if (!next->path().filename().string().starts_with('.')) entries.push_back(next->path());
  }
  if (error) throw UsageError(fmt::format("cannot read {}: {}", folder.string(), error.message()));
  std::ranges::sort(entries);
  return entries;
}

class Reader {
 public:
  explicit Reader(LogHints hints) : hints_(std::move(hints)) {}

  /// What was `named` by the user must hold a benchmark. Other things in a folder may be anything.
  void read(const fs::path& path, bool named) {
    std::error_code error;
    const fs::path real = fs::canonical(path, error);
    if (!error && !seen_.insert(real).second) return;  // a link such as "latest" is no further launch
    inputs_.push_back(path);
    const fs::file_status status = fs::status(path, error);
    if (fs::is_directory(status)) {
      read_folder(path, named);
    } else if (named || !fs::is_other(status)) {
      read_one(path, named);
    }
  }

  Side finish(const fs::path& path) {
    if (runs_ == 0 && logs_ == 0) {
      throw UsageError(fmt::format("{} holds neither the results of 'dtest bench' nor a table of nccl-tests",
                                   path.string()));
    }
    Side& side = runs_ > 0 ? from_runs_ : from_logs_;
    if (runs_ > 0 && logs_ > 0) {
      side.notes.insert(
          fmt::format("The times in {} are left out, as they may repeat the results beside them.",
                      counted(logs_, "log")));
      side.problems.insert(side.problems.end(), from_logs_.problems.begin(), from_logs_.problems.end());
      for (const Series& series : from_logs_.cases) {
        if (series.failure && !side.series(series.id).failure)
          side.series(series.id).failure = series.failure;
      }
    }
    if (!left_out_.empty()) {
      side.notes.insert(
          fmt::format("There is no benchmark in {}{}.", printable_line(left_out_.front().string()),
                      left_out_.size() > 1 ? " and " + counted(left_out_.size() - 1, "other file") : ""));
    }
    side.label = printable_line(path.string());
    side.inputs = inputs_;
    return std::move(side);
  }

 private:
  void read_folder(const fs::path& folder, bool named) {
    const std::vector<fs::path> entries = entries_of(folder);
    const auto holds = [&](const char* name) { return std::ranges::count(entries, folder / name) > 0; };
    if (!ResultsFolder::has_journal(folder) && !holds("results.json")) {
      for (const fs::path& entry : entries) read(entry, false);
      return;
    }
    // Its own results are merged from those of the jobs below it.
    for (const char* parts : {"rounds", "env-matrix"}) {
      std::error_code absent;
      if (fs::is_directory(folder / parts, absent))
        std::ranges::move(entries_of(folder / parts), std::back_inserter(inputs_));
    }
    read(folder / (ResultsFolder::has_journal(folder) ? "journal.jsonl" : "results.json"), named);
  }

  void read_one(const fs::path& path, bool named) {
    const std::string text = decoded(read_file(path));
    if (const std::optional<Run> run = run_in(path, text)) {
      if (!named && run->info.command != "bench" && run->state != Run::State::setup_failed) {
        // A comparison that was written below its input may be written there again.
        std::erase_if(inputs_,
                      [&](const fs::path& input) { return input == path || input == path.parent_path(); });
        if (run->info.command != "compare") left_out_.push_back(path);
        return;
      }
      // The journal and the report of one run belong together.
      if (path.filename() == "results.json" || path.filename() == "journal.jsonl")
        inputs_.push_back(path.has_parent_path() ? path.parent_path() : ".");
      from_runs_.add(side_of(*run, path.string()));
      ++runs_;
    } else if (const std::optional<Side> log = side_of_log(text, path, hints_)) {
      from_logs_.add(*log);
      ++logs_;
    } else {
      left_out_.push_back(path);
    }
  }

  LogHints hints_;
  Side from_runs_;
  Side from_logs_;
  std::size_t runs_ = 0;
  std::size_t logs_ = 0;
  std::set<fs::path> seen_;
  std::vector<fs::path> inputs_;
  std::vector<fs::path> left_out_;
};

}  // namespace

Side read_side(const fs::path& path, const LogHints& hints) {
  Reader reader{hints};
  reader.read(path, true);
  return reader.finish(path);
}

}  // namespace dtest
