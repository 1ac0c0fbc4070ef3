#include <fmt/format.h>

#include "cli/command.hpp"
#include "report/console.hpp"
#include "report/github.hpp"
#include "report/results_folder.hpp"
#include "util/errors.hpp"
#include "util/text.hpp"

#include <algorithm>

namespace dtest {

namespace {

int report_main(const CommandLine& line) {
  const Arguments& arguments = line.arguments;
  if (answer_help(line, *line.command,
                  {.help = arguments == Arguments{"--help"} || arguments == Arguments{"-h"}}))
    return exit_code::passed;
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
  const auto owner = std::ranges::find(line.all, run.info.command, &Command::name);
  if (owner != line.all.end() && owner->show != nullptr) {
    owner->show(run, path, color, print_lines);
  } else {
    Console{color}.opening({run.info, run.tests, run.cases});
    Console{color}.replay(run, path);
  }
  if (github) report_to_github(run, exit_code_of(run));
  return exit_code_of(run);
}

}  // namespace

Command report_command() {
  return {.name = "report",
          .synopsis = "{0} report DIR",
          .summary = "Rebuild the reports from a journal",
          .main = report_main};
}

}  // namespace dtest
