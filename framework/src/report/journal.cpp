#include "report/journal.hpp"

#include <algorithm>
#include <array>
#include <optional>

#include <fmt/format.h>

#include "core/json.hpp"
#include "report/experiments.hpp"
#include "report/plain_json.hpp"
#include "util/errors.hpp"
#include "util/text.hpp"

namespace dtest::journal {
namespace {

constexpr auto state_names =
    std::to_array<std::string_view>({"open", "complete", "cut_short", "setup_failed"});

std::string line(std::string_view type, Json record = Json::object()) {
  record["type"] = type;
  return to_line(record) + "\n";
}

class Reader {
 public:
  void read(const Json& record) {
    const auto type = record.at("type").get<std::string>();
    if (!planned_) return type == "run" ? open(record) : throw Error("it does not begin with a run");
    Run& run = replay_.run;
    if (type == "plan") {
      run.tests.push_back({record.at("suite").get<std::string>(), record.at("test").get<std::string>(),
                           record.value("file", "")});
      for (const Json& id : record.at("cases"))
        run.cases.push_back({id.get<std::string>(), run.tests.size() - 1});
    } else if (type == "start") {
      require_next(record);
      replay_.in_case = true;
    } else if (type == "note") {
      replay_.noted.push_back(record.at("failure").get<Failure>());
    } else if (type == "result") {
      require_next(record);
      run.cases[next_++].outcome = settle(record);
    } else if (type == "incident") {
      run.incidents.push_back({record.at("stage").get<std::string>(), settle(record)});
    } else if (type == "section") {
      run.sections[record.at("name").get<std::string>()] = to_line(record.at("value"));
      if (record.at("name") == experiments_section) apply_experiments(run);
    } else if (type == "end") {
      run.state = enum_named<Run::State>(record.at("state"), state_names);
      run.seconds = record.at("seconds").get<double>();
    } else if (type == "resume") {
      reopen(run);
      next_ = run.next_case();
    } else {
      throw Error("an unknown record " + record.at("type").dump());
    }
  }

  Replay finish(std::size_t whole_bytes) {
    if (!planned_ || replay_.run.cases.size() != *planned_) {
      throw UsageError("the journal breaks off before the end of its plan: no case had run");
    }
    replay_.whole_bytes = whole_bytes;
    return std::move(replay_);
  }

 private:
  void open(const Json& record) {
    const Json& version = record.at("format");
    if (version != format_version) {
      throw UsageError(
          fmt::format("the journal has format {}, and this dtest reads format {}: use a newer dtest",
                      version.dump(), format_version));
    }
    replay_.run.info = record.at("info").get<RunInfo>();
    planned_ = record.at("cases").get<std::size_t>();
  }

  void require_next(const Json& record) const {
    if (record.at("case").get<std::size_t>() != next_ || next_ >= replay_.run.cases.size()) {
      throw Error("a case is out of order");
    }
  }

  Outcome settle(const Json& record) {
    auto outcome = record.get<Outcome>();
    if (outcome.status == Status::not_run) throw Error("a result says nothing");
    replay_.run.seconds += outcome.seconds;
    replay_.in_case = false;
    replay_.noted.clear();
    return outcome;
  }

  Replay replay_;
  std::optional<std::size_t> planned_;
  std::size_t next_ = 0;
};

}  // namespace

std::string opening(const Run& run) {
  std::string text =
      line("run", {{"format", format_version}, {"info", run.info}, {"cases", run.cases.size()}});
  auto next = run.cases.begin();
  for (std::size_t test = 0; test < run.tests.size(); ++test) {
    text += fmt::format(R"({{"type":"plan","suite":{},"test":{},"file":{},"cases":[)",
                        json_string(run.tests[test].suite), json_string(run.tests[test].name),
                        json_string(run.tests[test].file));
    for (const auto first = next; next != run.cases.end() && next->test == test; ++next)
      text.append(next == first ? "" : ",").append(json_string(next->id));
    text += "]}\n";
  }
  return text;
}

std::string resumed() { return line("resume"); }

std::string started(std::size_t index) { return fmt::format("{{\"case\":{},\"type\":\"start\"}}\n", index); }

std::string noted(const Failure& failure) { return line("note", {{"failure", failure}}); }

std::string finished(std::size_t index, const Outcome& outcome) {
  if (is_plain_pass(outcome))
    return fmt::format(R"({{"case":{},"seconds":{:.6f},"status":"passed","type":"result"}})", index,
                       outcome.seconds) +
           "\n";
  Json record = outcome;
  record["case"] = index;
  return line("result", std::move(record));
}

std::string incident(const Incident& incident) {
  Json record = incident.outcome;
  record["stage"] = incident.stage;
  return line("incident", std::move(record));
}

std::string section(const std::string& name, const std::string& json) {
  return line("section", {{"name", name}, {"value", parse_json(json)}});
}

std::string ended(const Run& run) {
  return line("end",
              {{"state", state_names.at(static_cast<std::size_t>(run.state))}, {"seconds", run.seconds}});
}

Replay replay(std::string_view text) {
  Reader reader;
  std::size_t done = 0;
  for (std::size_t number = 1; done < text.size(); ++number) {
    const std::size_t end = std::min(text.find('\n', done), text.size());
    const std::string_view record = trimmed(text.substr(done, end - done));
    // A write that was cut off leaves a last line without its end.
    if (end == text.size() && !Json::accept(record)) break;
    try {
      if (!record.empty()) reader.read(parse_json(record));
    } catch (const UsageError&) {
      throw;
    } catch (const std::exception& error) {
      throw UsageError(
          fmt::format("line {} of the journal is damaged: {}", number, printable(error.what(), 200)));
    }
    done = std::min(end + 1, text.size());
  }
  return reader.finish(done);
}

void reopen(Run& run) {
  run.state = Run::State::open;
  ++run.attempts;
  std::erase_if(run.incidents, [](const Incident& incident) { return incident.outcome.interrupted; });
  for (CaseRecord& record : run.cases) {
    if (record.outcome.interrupted) record.outcome = {};
  }
}

}  // namespace dtest::journal
