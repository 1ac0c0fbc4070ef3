#include "compare/compare.hpp"

#include <fmt/format.h>
#include <boost/program_options/errors.hpp>
#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>
#include <boost/program_options/value_semantic.hpp>

#include "commands/commands.hpp"
#include "compare/limits.hpp"
#include "compare/log_cases.hpp"
#include "core/errors.hpp"
#include "core/prefixed.hpp"
#include "core/spelling.hpp"
#include "core/text.hpp"
#include "report/console.hpp"
#include "report/github.hpp"
#include "report/results_folder.hpp"
#include "runner/launcher.hpp"

namespace dtest {
namespace {

namespace po = boost::program_options;

constexpr std::string_view help = R"(Judges two benchmarks case by case: is NEW slower than OLD?

Usage:
  {0} compare OLD NEW [options]

OLD and NEW are each a results folder of bench, its results.json or journal.jsonl, a log or the JSON
of nccl-tests, or a folder of these. Each host is judged by itself.
One launch is one sample: '{0} launch -np N bench' makes ten.

Options:
  --alpha P          The chance of any false alarm among all cases (default 1%)
  --min-effect E     A smaller slowdown passes, however certain it is (default 10%)
  --threshold E      The slowdown that fails when the launches are too few for a test. Without it,
                     50% fails if it stands out from the noise, and is inconclusive if not.
  --exclude GLOB     Leave these cases out on both sides; may be repeated
  --results DIR      Write the comparison's journal and reports
  --collective NAME  For a log that does not name its collective
  --ranks N          For a log whose '#  Rank' lines and figures do not give the job's size
  --color WHEN       auto (default), always or never
  --github on|off    Annotations and a step summary (default: on in GitHub Actions)

Exit code: 0 nothing is slower, 1 a case is slower, or NEW had a failure or lacks a case or host of OLD,
2 bad input, no case in common, or inconclusive.)";

struct CompareRequest {
  Arguments sides;
  CompareOptions options;
  LogHints hints;
  Arguments excluded;
  std::string results;
  Arguments common;  ///< The options that mean what they do for any command.
  bool help = false;
};

std::vector<po::option> split_options(const Arguments& arguments) {
  po::options_description known;
  known.add_options()("help,h", "");
  for (const char* name :
       {"alpha", "min-effect", "threshold", "exclude", "results", "collective", "ranks", "color", "github"})
    known.add_options()(name, po::value<std::string>());
  try {
    namespace style = po::command_line_style;
    return po::command_line_parser(arguments)
        .options(known)
        .style(style::default_style & ~style::allow_guessing)
        .run()
        .options;
  } catch (const po::error& error) {
    throw UsageError(fmt::format("{}; see 'compare --help'", error.what()));
  }
}

CompareRequest parse_compare_request(const Arguments& arguments) {
  CompareRequest request;
  for (const po::option& option : split_options(arguments)) {
    const std::string& name = option.string_key;
    const std::string value = option.value.empty() ? "" : option.value.front();
    if (name == "help") {
      request.help = true;
    } else if (value.empty()) {
      throw UsageError(name.empty() ? "compare was given an empty path" : "--" + name + " needs a value");
    } else if (name.empty()) {
      request.sides.push_back(value);
    } else if (name == "results") {
      request.results = value;
    } else if (name == "exclude") {
      request.excluded.push_back(value);
    } else if (name == "collective") {
      request.hints.collective = parse_log_collective(value);
    } else if (name == "ranks") {
      request.hints.ranks = parse_number(value);
      if (request.hints.ranks == 0) throw UsageError("--ranks must be at least 1");
      prefixed("--ranks: ", [&] { side_limits::ranks.check(request.hints.ranks); });
    } else if (name == "color" || name == "github") {
      request.common.insert(request.common.end(), {"--" + name, value});
    } else {
      set_compare_option(request.options, name, value);
    }
  }
  return request;
}

}  // namespace

int compare_command(const std::string& program, const Arguments& arguments) {
  const CompareRequest request = parse_compare_request(arguments);
  if (request.help) {
    print_lines(fmt::format(help, printable_line(file_name(program))));
    return exit_code::passed;
  }
  if (request.sides.size() != 2) {
    throw UsageError(
        fmt::format("compare takes two paths, OLD and NEW, and was given {}. For several logs on "
                    "one side, name their folder",
                    request.sides.size()));
  }
  const Options common = parse_options(request.common, {"DTEST_GITHUB=" + environment("DTEST_GITHUB"),
                                                        "DTEST_COLOR=" + environment("DTEST_COLOR")});

  Side old_side = read_side(request.sides[0], request.hints);
  Side new_side = read_side(request.sides[1], request.hints);
  for (const std::string& glob : request.excluded) {
    const auto is_named = [&](const Series& series) { return pattern_names_case(glob, series.id); };
    if (old_side.remove_if(is_named) + new_side.remove_if(is_named) == 0)
      throw UsageError(fmt::format("--exclude '{}' matches none of the cases that are left", glob));
    for (Side* side : {&old_side, &new_side})
      side->notes.insert(printable_line(fmt::format("'{}' is excluded.", glob)));
  }
  if (std::error_code ignored; std::filesystem::equivalent(request.sides[0], request.sides[1], ignored))
    new_side.notes.insert("It is the same file or folder as OLD.");
  const Comparison comparison = compare(old_side, new_side, request.options);
  std::optional<FolderLock> lock;
  if (!request.results.empty()) lock.emplace(request.results);
  const int code = conclude_comparison(comparison, request.results, use_color(common.color, true));
  if (reports_to_github(common.github)) report_to_github(as_run(comparison), code);
  if (code == exit_code::usage) print_problem(verdict_of(comparison));
  return code;
}

}  // namespace dtest
