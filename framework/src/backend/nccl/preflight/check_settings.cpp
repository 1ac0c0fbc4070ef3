#include <algorithm>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "backend/nccl/preflight/checks.hpp"
#include "backend/nccl/preflight/names.hpp"
#include "backend/nccl/preflight/values.hpp"
#include "util/text.hpp"

namespace dtest::preflight {
namespace {

using enum Severity;

/// The names that any rank has, and whether a library on any of them reads it.
std::map<std::string, bool> names_in(const Ranks& ranks) {
  std::map<std::string, bool> names;
  for (const Facts& facts : ranks) {
    for (const auto& [name, setting] : facts.settings) names[name] |= setting.read;
  }
  return names;
}

/// Keeps only the gravest diagnostics of a check, so that a flood of them does not bury the other checks.
void keep_few(Check& check) {
  constexpr std::size_t most = 12;
  if (check.diagnostics.size() <= most) return;
  std::ranges::stable_sort(check.diagnostics, std::greater{}, &Diagnostic::severity);
  const Diagnostic rest{
      check.diagnostics[most].severity,
      fmt::format("{} more findings of this kind are not shown", check.diagnostics.size() - most),
      "Mend those above, and look again."};
  check.diagnostics.resize(most);
  check.diagnostics.push_back(rest);
}

/// Adds a diagnostic for each sentence that any rank has in `list`.
void note_each(Check& check, const Ranks& ranks, std::vector<std::string> Facts::* list, Severity severity,
               const char* mend, const char* where) {
  std::set<std::string> texts;
  for (const Facts& facts : ranks) texts.insert((facts.*list).begin(), (facts.*list).end());
  for (const std::string& text : texts) {
    note_any(check, ranks, {severity, text, mend},
             [&](const Facts& facts) { return std::ranges::count(facts.*list, text) > 0 ? where : ""; });
  }
}

}  // namespace

Check check_variables(const Ranks& ranks) {
  Check check{"variables"};
  std::size_t compared = 0;
  for (const auto& entry : names_in(ranks)) {
    const std::string& name = entry.first;
    // What nothing reads does no harm.
    if (!entry.second && !is_nccl_name(name)) continue;
    const Agreement agreement = agreement_for(name);
    if (agreement == Agreement::none) continue;
    ++compared;
    const bool by_value = agreement == Agreement::value;
    // A value that NCCL is not known to read may be a plugin's secret, so only a number stands for it.
    std::map<std::string, std::size_t> numbers;
    const auto shown = [&](const std::string& value) {
      if (has_public_value(name)) return shell_word(value);
      return fmt::format("value {} (not shown)",
                         numbers.try_emplace(value, numbers.size() + 1).first->second);
    };
    const auto state = [&](const Facts& facts, bool with_file) -> std::string {
      const Setting* setting = facts.setting(name);
      if (setting == nullptr) return facts.stalled.empty() ? "not set" : "";
      return (by_value ? shown(setting->value) : "set") +
             (with_file && !setting->file.empty() ? ", in " + setting->file : "");
    };
    if (!differs(ranks, [&](const Facts& facts) { return state(facts, false); })) continue;
    note_any(check, ranks,
             {by_value ? problem : warning,
              name + (by_value ? " differs between ranks" : " is set on only some ranks"),
              fmt::format("Set it on all ranks or on none. Open MPI's mpirun passes it to other hosts only "
                          "with -x {}; dtest launch always does.",
                          name)},
             [&](const Facts& facts) { return state(facts, true); });
  }
  check.summary = counted(compared, "NCCL setting") + " compared between ranks";
  keep_few(check);
  return check;
}

Check check_names(const Ranks& ranks, bool thorough) {
  const auto names = names_in(ranks);
  const bool knows_names = std::ranges::all_of(ranks, &Facts::knows_names);
  Check check{"names", fmt::format("{} in the environment and NCCL's files, looked up in {}",
                                   counted(names.size(), "NCCL variable"),
                                   knows_names ? "the loaded libraries" : "a list for NCCL 2.18 to 2.30")};
  for (const auto& entry : names) {
    const std::string& name = entry.first;
    if (entry.second) continue;
    const auto where = [&](const Facts& facts) {
      const Setting* setting = facts.setting(name);
      return setting == nullptr ? ""
                                : "set in " + (setting->file.empty() ? "the environment" : setting->file);
    };
    if (is_known_name(name)) {
      if (!knows_names || !is_nccl_name(name)) continue;
      note_any(check, ranks,
               {note, name + " belongs to another version of NCCL, and has no effect on this one",
                "Remove it, or load the version that it was meant for."},
               where);
    } else if (const std::string meant = probable_name(name, thorough ? 2 : 1); !meant.empty()) {
      note_any(check, ranks, {warning, "NCCL ignores " + name, fmt::format("Did you mean {}?", meant)},
               where);
    } else if (thorough && name.starts_with("NCCL_")) {
      note_any(check, ranks,
               {note, "neither NCCL nor a plugin here is known to read " + name,
                "Check its spelling, unless another program reads it."},
               where);
    }
  }
  note_each(check, ranks, &Facts::file_faults, warning,
            "NCCL wants a plain file of NAME=value lines, with Unix line ends and each name once.",
            "has this file");
  keep_few(check);
  return check;
}

Check check_files(const Ranks& ranks) {
  Check check{"files", "no setting names a file that NCCL cannot use"};
  note_each(check, ranks, &Facts::endless_files, problem, "NCCL needs a plain file of a usual size.",
            "found it so");
  note_each(check, ranks, &Facts::missing_files, problem,
            "Put it on every host, or correct or remove the setting.", "found it so");
  keep_few(check);
  return check;
}

Check check_values(const Ranks& ranks) {
  Check check{"values"};
  std::vector<std::string> set;
  for (const ListVariable& variable : list_variables) {
    const std::string name = variable.name;
    if (std::ranges::none_of(ranks, [&](const Facts& facts) { return facts.settings.contains(name); }))
      continue;
    set.push_back(name);
    const auto faults = [&](bool fatal) {
      return [&, fatal](const Facts& facts) -> std::string {
        const Setting* setting = facts.setting(name);
        if (setting == nullptr) return "";
        // A later NCCL may have new names, but not one that its library lacks.
        const Release nccl = release_of(facts.version_of("NCCL"));
        const ValueFault fault = fault_in(variable, setting->value,
                                          setting->has_unknown_word ? std::min(nccl, newest_known) : nccl);
        if (fault.text.empty() || fault.is_fatal != fatal) return "";
        return fmt::format("{}{}: {}", shell_word(printable(setting->value, 100)),
                           setting->file.empty() ? "" : ", in " + setting->file, fault.text);
      };
    };
    const std::string mend = fmt::format(
        "List any of {}, with commas and no blanks, or after a ^ those to leave out. From NCCL 2.24, "
        ";allreduce:LIST gives a collective a list of its own.",
        fmt::join(variable.choices, ", "));
    note_any(check, ranks, {problem, "NCCL fails with this " + name, mend}, faults(true));
    note_any(check, ranks, {warning, "NCCL may not read " + name + " as it is meant", mend}, faults(false));
  }
  check.skipped = set.empty();
  check.summary = set.empty() ? "neither NCCL_ALGO nor NCCL_PROTO is set"
                              : fmt::format("NCCL can read {}", fmt::join(set, " and "));
  return check;
}

}  // namespace dtest::preflight
