#include "backend/nccl/preflight/values.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/spelling.hpp"
#include "util/text.hpp"

namespace dtest::preflight {
namespace {

using Names = std::span<const std::string_view>;

constexpr Release first_with_pat{2, 23};
/// From here on a list can be for one collective, and an unknown name is an error.
constexpr Release first_strict{2, 24};

constexpr auto collective_names =
    std::to_array<std::string_view>({"Broadcast", "Reduce", "AllGather", "ReduceScatter", "AllReduce"});

/// Splits as strtok does: no token is empty, and blanks are kept.
std::vector<std::string_view> tokens_of(std::string_view text, char separator) {
  std::vector<std::string_view> tokens = split(text, separator);
  std::erase(tokens, std::string_view{});
  return tokens;
}

/// The one of `names` that equals `word`, ignoring case; empty if none does.
std::string_view match_in(Names names, std::string_view word) {
  const auto found = std::ranges::find(names, lower_case(word), lower_case);
  return found == names.end() ? "" : *found;
}

std::string unknown_word(std::string_view word, std::string_view noun, Names names) {
  const std::string_view meant = nearest(word, names);
  return fmt::format("'{}' is no {}{}", printable(word, 40), noun,
                     word.starts_with('^') ? "; a ^ stands only at the start of a list"
                     : meant.empty()       ? ""
                                           : fmt::format("; did you mean {}?", meant));
}

struct NameList {
  std::string_view unknown;  ///< The first word of the list that is none of the names.
  bool allows_none = false;
};

NameList read_list(std::string_view list, Names names) {
  const bool excludes = list.starts_with('^');
  NameList read;
  std::set<std::string_view> named;
  for (const std::string_view word : tokens_of(list.substr(excludes ? 1 : 0), ',')) {
    const std::string_view match = match_in(names, word);
    if (!match.empty()) named.insert(match);
    if (match.empty() && read.unknown.empty()) read.unknown = word;
  }
  read.allows_none = named.size() == (excludes ? names.size() : 0);
  return read;
}

ValueFault lenient_fault(const ListVariable& variable, std::string_view value, Release nccl) {
  Names names = variable.choices;
  if (nccl < first_with_pat && names.back() == "PAT") names = names.first(names.size() - 1);
  const auto [unknown, allows_none] = read_list(value, names);
  const bool is_fatal = allows_none && !variable.has_fallback;
  if (unknown.empty()) return {allows_none ? fmt::format("it allows no {}", variable.noun) : "", is_fatal};
  if (unknown.find_first_of(":;") != std::string_view::npos)
    return {"lists for single collectives need NCCL 2.24", is_fatal};
  if (lower_case(unknown) == "pat" && variable.choices.back() == "PAT")
    return {"PAT needs NCCL 2.23", is_fatal};
  return {unknown_word(unknown, variable.noun, names), is_fatal};
}

ValueFault strict_fault(const ListVariable& variable, std::string_view value, Release nccl) {
  const bool knows_all_names = nccl <= newest_known;
  std::set<std::string_view> left_without;
  std::string ignored;
  for (const std::string_view entry : tokens_of(value, ';')) {
    const std::vector<std::string_view> parts = tokens_of(entry, ':');
    if (parts.empty()) return {"a ':' stands alone", true};
    const bool is_for_all = parts.size() == 1;
    if (is_for_all && entry.data() != value.data())
      return {fmt::format("'{}' names no collective, as each list after a ';' must", printable(entry, 40)),
              true};
    const std::string_view collective = is_for_all ? "" : match_in(collective_names, parts[0]);
    if (!is_for_all && collective.empty())
      return {unknown_word(parts[0], "collective that takes a list", collective_names), knows_all_names};
    const auto [unknown, allows_none] = read_list(parts[is_for_all ? 0 : 1], variable.choices);
    if (!unknown.empty()) return {unknown_word(unknown, variable.noun, variable.choices), knows_all_names};
    if (parts.size() > 2) ignored = fmt::format("'{}' stands after a second ':'", printable(parts[2], 40));
    for (const std::string_view each : is_for_all ? Names{collective_names} : Names{&collective, 1}) {
      left_without.erase(each);
      if (allows_none) left_without.insert(each);
    }
  }
  if (left_without.empty()) return {ignored};
  return {fmt::format("it allows no {} for {}", variable.noun, fmt::join(left_without, ", ")),
          knows_all_names};
}

}  // namespace

ValueFault fault_in(const ListVariable& variable, std::string_view value, Release nccl) {
  const bool is_lenient = nccl != Release{} && nccl < first_strict;
  return is_lenient ? lenient_fault(variable, value, nccl) : strict_fault(variable, value, nccl);
}

}  // namespace dtest::preflight
