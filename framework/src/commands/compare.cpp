#include "compare/compare.hpp"

#include <fmt/format.h>
#include <boost/program_options/errors.hpp>
#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>
#include <boost/program_options/value_semantic.hpp>

#include "commands/commands.hpp"
#include "compare/log_cases.hpp"
#include "core/errors.hpp"
#include "core/spelling.hpp"
#include "core/text.hpp"
#include "report/console.hpp"
#include "report/github.hpp"
#include "runner/launcher.hpp"

namespace dtest {
namespace {

namespace po = boost::program_options;

constexpr std::string_view help = R"(Judges two benchmarks case by case: is NEW slower than OLD?

Usage:
  {0} compare OLD NEW [options]

OLD and NEW are each a results folder of bench, its results.json or journal.jsonl, a log of nccl-tests,
or a folder of these. One launch is one sample: '{0} launch -np N bench' makes ten.

Options:
  --alpha P          The chance of any false alarm among all cases (default 1%)
  --min-effect E     A smaller slowdown passes, however certain it is (default 10%)
  --threshold E      The slowdown that fails when the launches are too few for a test (default 50%)
  --results DIR      Write the comparison's journal and reports
  --collective NAME  For a log that does not name its collective
  --ranks N          For a log without its '#  Rank' lines
  --color WHEN       auto (default), always or never
  --github on|off    Annotations and a step summary (default: on in GitHub Actions)

Exit code: 0 nothing is slower, 1 a case is slower or NEW had a failure, 2 bad input or no case in common.)";

struct CompareRequest {
  Arguments sides;
  CompareOptions options;
  LogHints hints;
  std::string results;
  Arguments common;  ///< The options that mean what they do for any command.
  bool help = false;
};

std::vector<po::option> split_options(const Arguments& arguments) {
  po::options_description known;
  known.add_options()("help,h", "");
  for (const char* name :
       {"alpha", "min-effect", "threshold", "results", "collective", "ranks", "color", "github"})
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
    } else if (name == "collective") {
      request.hints.collective = parse_log_collective(value);
    } else if (name == "ranks") {
      request.hints.ranks = parse_number(value);
      if (request.hints.ranks == 0) throw UsageError("--ranks must be at least 1");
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

  const Side old_side = read_side(request.sides[0], request.hints);
  Side new_side = read_side(request.sides[1], request.hints);
  if (std::error_code ignored; std::filesystem::equivalent(request.sides[0], request.sides[1], ignored))
    new_side.notes.insert("It is the same file or folder as OLD.");
  const Comparison comparison = compare(old_side, new_side, request.options);
  const int code = conclude_comparison(comparison, request.results, use_color(common.color, true));
  if (reports_to_github(common.github)) report_to_github(as_run(comparison), code);
  if (code == exit_code::usage) print_problem(verdict_of(comparison));
  return code;
}

}  // namespace dtest
