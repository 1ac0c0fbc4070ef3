// What an option is. Parsing, --help, the manual's reference, rerun lines, --resume and --rerun-failed all
// follow from its spec.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "util/text.hpp"

namespace dtest {

struct Options;

/// A command takes whole groups, so a new option reaches every command that it applies to.
enum class OptionGroup : std::uint8_t {
  console,    ///< For every command.
  reports,    ///< For those that give results.
  setup,      ///< For those that run on ranks and place them on devices.
  job,        ///< For those that make communicators and keep a journal.
  selection,  ///< For those whose cases the user can choose.
  tests,      ///< For a test run alone.
  own,        ///< Of one command.
};

/// What an option changes, and so what has to repeat it.
enum class Effect : std::uint8_t {
  none,       ///< It changes no verdict, so nothing repeats it.
  verdict,    ///< A case's data or verdict. Rerun lines have it, --rerun-failed carries it over, and --resume
              ///< compares it.
  placement,  ///< Where the cases run. Rerun lines have it, and the other two compare the devices that it
              ///< gave.
  deadline,   ///< As `verdict`, but a run may be resumed with another.
  repeats,    ///< As `verdict`, but a rerun line may have counts of its own in its place.
  selection,  ///< Which cases run. Only the rerun line of a whole run has it, and --resume compares the plan.
  whole_run,  ///< A check of the run as a whole. The rerun line of a whole run has it, and --resume compares
              ///< it.
};

/// How an option is kept in Options. Both are empty for a command's own, whose values go to `Options::own`.
struct OptionValue {
  /// Throws UsageError.
  std::function<void(Options&, const std::string& value)> apply;
  /// The values that give the same again; none for the default.
  std::function<Arguments(const Options&)> spell;
  bool is_repeatable = false;
};

struct OptionSpec {
  /// `value_name` is null for a switch. `text` is null for an option that --help leaves out.
  OptionSpec(std::string long_name, const char* value_name, const char* text, OptionGroup of_group,
             Effect has_effect, OptionValue kept_as)
      : name(std::move(long_name)),
        argument(value_name),
        help(text),
        group(of_group),
        effect(has_effect),
        value(std::move(kept_as)) {}

  /// One of a command's own. `short_name` is 0 for none.
  OptionSpec(const char* long_name, char short_name, const char* value_name, const char* text,
             Effect has_effect = Effect::verdict)
      : OptionSpec(long_name, value_name, text, OptionGroup::own, has_effect, {.is_repeatable = true}) {
    letter = short_name;
  }

  /// For a file that the ranks read. `launch` gives them a copy if it is a pipe.
  [[nodiscard]] OptionSpec as_input() && {
    is_input = true;
    return std::move(*this);
  }

  std::string name;
  const char* argument;
  const char* help;
  OptionGroup group;
  Effect effect;
  OptionValue value;
  char letter = 0;
  bool is_input = false;
};

/// Some options under one title of --help.
struct Section {
  const char* title;
  std::vector<OptionSpec> options;
};

using Sections = std::vector<Section>;

/// The options that a command takes.
struct Syntax {
  std::vector<OptionGroup> groups;
  /// One with the name of a common option replaces that.
  std::vector<OptionSpec> own = {};
  std::map<std::string, char> letters = {};  ///< The short names that the command gives to common options.
  /// Whether the other options of a test run are accepted too, and have no effect.
  bool ignores_others = false;
  bool takes_paths = false;
};

const Syntax& test_run_syntax();

/// The options of a test run.
const Sections& common_sections();
Sections sections_of(const Syntax& syntax);
/// Null if there is none.
const OptionSpec* find_option(const Sections& sections, std::string_view name);

}  // namespace dtest
