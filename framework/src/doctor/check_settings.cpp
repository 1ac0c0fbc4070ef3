#include <algorithm>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/text.hpp"
#include "doctor/checks.hpp"
#include "doctor/nccl_names.hpp"
#include "doctor/nccl_values.hpp"

namespace dtest::doctor {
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

/// So that a flood of one kind does not bury the rest. The gravest are kept.
void keep_few(Check& check) {
  constexpr std::size_t most = 12;
  if (check.remarks.size() <= most) return;
  std::ranges::stable_sort(check.remarks, std::greater{}, &Remark::severity);
  const Remark rest{check.remarks[most].severity,
                    fmt::format("{} more findings of this kind are not shown", check.remarks.size() - most),
                    "Mend those above, and look again."};
  check.remarks.resize(most);
  check.remarks.push_back(rest);
}

}  // namespace

Check check_variables(const Ranks& ranks, bool on_nccl) {
  Check check{"variables"};
  std::size_t compared = 0;
  for (const auto& entry : names_in(ranks)) {
    const std::string& name = entry.first;
    // What nothing reads does no harm, and may be a secret.
    if (!entry.second && !is_nccl_name(name)) continue;
    const Agreement agreement = agreement_for(name);
    if (agreement == Agreement::none) continue;
    ++compared;
    const bool by_value = agreement == Agreement::value;
    const auto state = [&](const Facts& facts, bool with_file) -> std::string {
      const Setting* setting = facts.setting(name);
      if (setting == nullptr) return facts.stalled.empty() ? "not set" : "";
      return (by_value ? shell_word(setting->value) : "set") +
             (with_file && !setting->file.empty() ? ", in " + setting->file : "");
    };
    if (!differs(ranks, [&](const Facts& facts) { return state(facts, false); })) continue;
    note_any(check, ranks,
             {on_nccl && by_value ? problem : warning,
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
  std::set<std::string> faults;
  for (const Facts& facts : ranks) faults.insert(facts.file_faults.begin(), facts.file_faults.end());
  for (const std::string& fault : faults) {
    note_any(check, ranks,
             {warning, fault,
              "NCCL wants a plain file of NAME=value lines, with Unix line ends and each name once."},
             [&](const Facts& facts) {
               return std::ranges::count(facts.file_faults, fault) > 0 ? "has this file" : "";
             });
  }
  keep_few(check);
  return check;
}

Check check_values(const Ranks& ranks, bool on_nccl) {
  Check check{"values"};
  std::vector<std::string> set;
  for (const ListVariable& variable : list_variables()) {
    const std::string name = variable.name;
    if (std::ranges::none_of(ranks, [&](const Facts& facts) { return facts.settings.contains(name); }))
      continue;
    set.push_back(name);
    const auto faults = [&](bool fatal) {
      return [&, fatal](const Facts& facts) -> std::string {
        const Setting* setting = facts.setting(name);
        if (setting == nullptr) return "";
        const ValueFault fault = fault_in(variable, setting->value, release_of(facts.version_of("NCCL")));
        if (fault.text.empty() || fault.is_fatal != fatal) return "";
        return fmt::format("{}{}: {}", shell_word(printable(setting->value, 100)),
                           setting->file.empty() ? "" : ", in " + setting->file, fault.text);
      };
    };
    const std::string mend = fmt::format(
        "List any of {}, with commas and no blanks, or after a ^ those to leave out. From NCCL 2.24, "
        ";allreduce:LIST gives a collective a list of its own.",
        fmt::join(variable.choices, ", "));
    note_any(check, ranks, {on_nccl ? problem : warning, "NCCL fails with this " + name, mend}, faults(true));
    note_any(check, ranks, {warning, "NCCL may not read " + name + " as it is meant", mend}, faults(false));
  }
  check.skipped = set.empty();
  check.summary = set.empty() ? "neither NCCL_ALGO nor NCCL_PROTO is set"
                              : fmt::format("NCCL can read {}", fmt::join(set, " and "));
  return check;
}

}  // namespace dtest::doctor
