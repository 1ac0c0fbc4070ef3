#include "cli/doctest_flags.hpp"

#include <algorithm>
#include <array>
#include <optional>

#include <fmt/format.h>

#include "core/spelling.hpp"
#include "util/errors.hpp"
#include "util/text.hpp"

namespace dtest {
namespace {

enum class Use : std::uint8_t { filter, levels, toggle, renamed, ignored, refused };

struct Flag {
  std::string_view name;
  std::string_view letters;
  Use use;
  std::string_view instead = {};  ///< dtest's option, or advice.
};

constexpr std::string_view use_results = "--results DIR writes junit.xml and results.json";
constexpr std::string_view use_case = "choose cases with --case or --test-case";
constexpr std::string_view always_brief = "dtest prints only failures and a summary";

constexpr auto known_flags = std::to_array<Flag>({
    {"test-case", "tc", Use::filter},
    {"test-case-exclude", "tce", Use::filter},
    {"test-suite", "ts", Use::filter},
    {"test-suite-exclude", "tse", Use::filter},
    {"source-file", "sf", Use::filter},
    {"source-file-exclude", "sfe", Use::filter},
    {"subcase", "sc", Use::filter},
    {"subcase-exclude", "sce", Use::filter},
    {"subcase-filter-levels", "scfl", Use::levels},
    {"case-sensitive", "cs", Use::toggle},
    {"no-skip", "ns", Use::toggle},
    {"count", "c", Use::toggle},
    {"list-test-cases", "ltc", Use::toggle},
    {"list-test-suites", "lts", Use::toggle},
    {"help", "h", Use::renamed, "--help"},
    {"help", "?", Use::renamed, "--help"},
    {"version", "v", Use::renamed, "--version"},
    {"no-colors", "nc", Use::renamed, "--color=never"},
    {"force-colors", "fc", Use::renamed, "--color=always"},
    {"no-intro", "ni", Use::ignored},
    {"no-version", "nv", Use::ignored},
    {"no-breaks", "nb", Use::ignored},
    {"minimal", "m", Use::ignored},
    {"gnu-file-line", "gfl", Use::ignored},
    {"no-path-filenames", "npf", Use::ignored},
    {"no-debug-output", "ndo", Use::ignored},
    {"no-skipped-summary", "nss", Use::ignored},
    {"no-time-in-output", "ntio", Use::ignored},
    {"reporters", "r", Use::refused, use_results},
    {"list-reporters", "lr", Use::refused, use_results},
    {"out", "o", Use::refused, use_results},
    {"duration", "d", Use::refused, "the reports of --results DIR have each case's time"},
    {"order-by", "ob", Use::refused, "tests run in file order; choose cases with --case"},
    {"rand-seed", "rs", Use::refused, "tests run in file order, and --seed N sets their data"},
    {"first", "f", Use::refused, use_case},
    {"last", "l", Use::refused, use_case},
    {"abort-after", "aa", Use::refused, "--fail-fast stops at the first failed case"},
    {"success", "s", Use::refused, "the reports of --results DIR list the cases that passed"},
    {"quiet", "q", Use::refused, always_brief},
    {"no-line-numbers", "nln", Use::refused, "dtest tells failures apart by their lines"},
    {"no-throw", "nt", Use::refused, "leave such tests out with --exclude"},
    {"no-exitcode", "ne", Use::refused, "--expected-failures FILE excuses the failures that it lists"},
    {"no-run", "nr", Use::refused, "--list runs nothing"},
    {"exit", "e", Use::refused, "dtest's main always exits after the tests"},
});

/// doctest takes any number of dashes, and "dt-" before either name.
const Flag* find_flag(std::string_view typed) {
  if (!typed.starts_with('-')) return nullptr;
  typed.remove_prefix(std::min(typed.find_first_not_of('-'), typed.size()));
  take_word(typed, "dt-");
  for (const Flag& flag : known_flags) {
    if (typed == flag.name || typed == flag.letters) return &flag;
  }
  return nullptr;
}

bool is_on(const std::optional<std::string>& value) { return !value || parse_switch(*value); }

void set_toggle(DoctestFlags& flags, std::string_view name, bool on) {
  using Query = DoctestFlags::Query;
  if (name == "case-sensitive") {
    flags.case_sensitive = on;
  } else if (name == "no-skip") {
    flags.no_skip = on;
  } else if (on) {
    const Query query = name == "count"             ? Query::count
                        : name == "list-test-cases" ? Query::test_cases
                                                    : Query::test_suites;
    if (flags.query == Query::none || query < flags.query) flags.query = query;  // doctest's precedence
  }
}

void apply(DoctestFlags& flags, const Flag& flag, const std::optional<std::string>& value) {
  const std::string name{flag.name};
  if (flag.use == Use::filter) {
    if (split_patterns(value.value_or("")).empty()) throw UsageError("needs a pattern");
    std::string& list = flags.filters[name];
    flags.given[name] = list += (list.empty() ? "" : ",") + *value;
  } else if (flag.use == Use::levels) {
    if (!value) throw UsageError("needs a number");
    flags.subcase_levels = static_cast<int>(std::min<std::uint64_t>(parse_number(*value), 1'000'000));
    flags.given[name] = *value;
  } else if (flag.use == Use::toggle) {
    if (value && name == "count") throw UsageError("takes no value; dtest's element counts are --count LIST");
    set_toggle(flags, name, is_on(value));
    flags.given["dt-" + name] = value.value_or("true");
  } else if (flag.use == Use::refused) {
    throw UsageError(fmt::format("dtest does not have doctest's --{}; {}", name, flag.instead));
  }
}

}  // namespace

bool DoctestFlags::matches(const std::string& pattern, const std::string& name) const {
  return case_sensitive ? matches_glob(pattern, name) : matches_glob(lower_case(pattern), lower_case(name));
}

DoctestFlags take_doctest_flags(std::vector<std::string>& arguments,
                                const std::function<bool(const std::string&)>& takes_value) {
  DoctestFlags flags;
  std::vector<std::string> rest;
  for (auto next = arguments.begin(); next != arguments.end();) {
    const std::string& word = *next++;
    const std::size_t equals = word.find('=');
    const std::string typed = word.substr(0, equals);
    std::optional<std::string> value;
    if (equals != std::string::npos) value = word.substr(equals + 1);
    const bool value_follows =
        !value && next != arguments.end() &&
        (!next->starts_with('-') || next->find_first_of("0123456789") == 1);  // such as -1

    const Flag* flag = find_flag(typed);
    const bool is_bare_count = word == "--count" && !value_follows;
    if (typed.starts_with("--") && takes_value(typed.substr(2)) && !is_bare_count) {
      rest.push_back(word);
      if (!value && next != arguments.end()) rest.push_back(*next++);
    } else if (flag == nullptr || typed == flag->instead) {
      rest.push_back(word);
    } else {
      if (value_follows && (flag->use == Use::filter || flag->use == Use::levels)) value = *next++;
      prefixed(fmt::format("{}: ", typed), [&] {
        apply(flags, *flag, value);
        if (flag->use == Use::renamed && is_on(value)) rest.emplace_back(flag->instead);
      });
    }
  }
  arguments = std::move(rest);
  return flags;
}

std::string rerun_flags(const DoctestFlags& flags) {
  std::string text;
  for (const auto& [name, list] : flags.filters) {
    if (name.starts_with("subcase")) text += fmt::format(" --{}={}", name, printable_line(shell_word(list)));
  }
  if (!text.empty() && flags.subcase_levels >= 0)
    text += fmt::format(" --subcase-filter-levels={}", flags.subcase_levels);
  if (!text.empty() && flags.case_sensitive) text += " --case-sensitive";
  return flags.no_skip ? text + " --no-skip" : text;
}

std::vector<std::string> split_patterns(std::string_view list) {
  std::vector<std::string> patterns(1);
  for (std::size_t at = 0; at < list.size(); ++at) {
    if (list[at] == ',') {
      patterns.emplace_back();
      continue;
    }
    if (list.substr(at, 2) == "\\," || list.substr(at, 2) == "\\\\") ++at;
    patterns.back() += list[at];
  }
  std::erase(patterns, "");
  return patterns;
}

}  // namespace dtest
