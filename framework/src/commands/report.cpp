#include "commands/report.hpp"

#include <fmt/format.h>

#include "bench/tables.hpp"
#include "commands/commands.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"
#include "report/console.hpp"
#include "report/github.hpp"
#include "runner/launcher.hpp"

namespace dtest {

void print_run(const Run& run, const std::string& folder, bool color, std::size_t first,
               std::size_t first_incident) {
  Console console{color};
  std::size_t index = 0;
  run.each([&](const std::string& id, const TestRecord& test, const Outcome& outcome) {
    const std::size_t at = index++;
    if (at >= (at < run.cases.size() ? first : run.cases.size() + first_incident))
      console.result(id, test, outcome);
  });
  console.closing(run, folder);
}

int report_command(const Arguments& arguments) {
  if (arguments.size() != 1 || arguments.front().starts_with('-')) {
    throw UsageError("report takes one argument, the folder that was given to --results");
  }
  std::filesystem::path path = arguments.front();
  if (path.filename() == "journal.jsonl") path = path.has_parent_path() ? path.parent_path() : ".";
  if (!ResultsFolder::has_journal(path))
    throw UsageError(fmt::format("there is no journal in {}", path.string()));

  // It takes no options, and so heeds this variable alone.
  const bool github =
      reports_to_github(parse_options({}, {"DTEST_GITHUB=" + environment("DTEST_GITHUB")}).github);
  const FolderLock lock{path};
  const ResultsFolder folder{path};
  const Run run = folder.recover();
  folder.write_reports(run);
  const bool color = use_color(Color::automatic, true);
  if (run.info.command == "bench") {
    bench::print_table(run, path, color);
  } else {
    Console{color}.opening({run.info, run.tests, run.cases});
    print_run(run, path, color);
  }
  if (github) report_to_github(run, exit_code_of(run));
  return exit_code_of(run);
}

}  // namespace dtest
