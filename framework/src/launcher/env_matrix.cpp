#include "launcher/env_matrix.hpp"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <map>
#include <set>

#include <fmt/format.h>

#include "util/errors.hpp"
#include "util/text.hpp"

namespace dtest {
namespace {

constexpr const char* unset_word = "unset";

[[noreturn]] void refuse(const std::string& why) { throw UsageError("--env-matrix: " + why); }

void check_name(const std::string& name) {
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  if (name.empty() || std::isdigit(static_cast<unsigned char>(name.front())) != 0 ||
      !std::ranges::all_of(name, is_plain)) {
    refuse(fmt::format("'{}' is not a variable's name: letters, digits and _, with no digit first", name));
  }
  if (name.starts_with("DTEST_"))
    refuse(fmt::format("{} would change dtest's own options, which one report has only once", name));
}

std::vector<Combination> choices_of(const std::string& name, std::string_view list) {
  if (list.empty()) refuse(fmt::format("{0} has no values; write {0}=0,1 or {0}={1}", name, unset_word));
  std::vector<Combination> choices;
  std::set<std::optional<std::string>> seen;
  for (const std::string_view item : split(list, ',')) {
    if (item.empty())
      refuse(fmt::format("{} has an empty value; a list takes no spaces, and '{}' removes the variable", name,
                         unset_word));
    if (printable_line(item) != item) refuse(fmt::format("{} has a value that is not plain text", name));
    if (item.find('=') != std::string_view::npos)
      refuse(fmt::format("{} has the value '{}'; commas separate values, and ';' separates variables", name,
                         item));
    const auto value = lower_case(item) == unset_word ? std::nullopt : std::optional<std::string>{item};
    if (!seen.insert(value).second) refuse(fmt::format("{} has the value '{}' twice", name, item));
    choices.push_back({{name, value}});
  }
  return choices;
}

std::optional<std::string> value_now(const std::string& name) {
  const char* const value = std::getenv(name.c_str());
  return value == nullptr ? std::nullopt : std::optional<std::string>{value};
}

void assign(const Combination& combination) {
  for (const auto& [name, value] : combination)
    value ? setenv(name.c_str(), value->c_str(), 1) : unsetenv(name.c_str());
}

}  // namespace

void EnvMatrix::add(const std::string& text) {
  std::string words = text;
  std::ranges::replace_if(words, [](unsigned char c) { return std::isspace(c) != 0; }, ';');
  if (words.find_first_not_of(';') == std::string::npos)
    refuse("the value is empty; write NAME=a,b, or no value for the default matrix");
  for (const std::string_view word : split(words, ';')) {
    if (word.empty()) continue;
    const std::size_t equals = word.find('=');
    if (equals == std::string_view::npos) refuse(fmt::format("'{}' has no '='; write NAME=a,b", word));
    const std::string name{word.substr(0, equals)};
    check_name(name);
    multiply({name}, choices_of(name, word.substr(equals + 1)));
  }
}

void EnvMatrix::add_default() {
  const Assignment p2p{"NCCL_P2P_DISABLE", "1"};
  const Assignment shm{"NCCL_SHM_DISABLE", "1"};
  const Assignment nvls{"NCCL_NVLS_ENABLE", "0"};
  // NCCL prefers P2P, so SHM alone would make no difference.
  multiply({p2p.name, shm.name, nvls.name}, {{}, {p2p}, {p2p, shm}, {nvls}});
}

void EnvMatrix::multiply(const std::vector<std::string>& names, const std::vector<Combination>& choices) {
  for (const std::string& name : names) {
    if (std::ranges::count(names_, name) > 0)
      refuse(name + " is named twice; give all its values in one list");
    names_.push_back(name);
  }
  if (const std::size_t size = combinations_.size() * choices.size(); size > most_combinations) {
    refuse(fmt::format("{} brings it to {} combinations, each a whole run; the limit is {}", names.front(),
                       size, most_combinations));
  }
  std::vector<Combination> product;
  for (const Combination& left : combinations_) {
    for (const Combination& right : choices) {
      Combination& both = product.emplace_back(left);
      both.insert(both.end(), right.begin(), right.end());
    }
  }
  combinations_ = std::move(product);
}

void require_difference(const std::vector<Combination>& combinations) {
  std::set<std::map<std::string, std::optional<std::string>>> changes;
  for (const Combination& combination : combinations) {
    std::map<std::string, std::optional<std::string>> changed;
    for (const auto& [name, value] : combination) {
      if (value != value_now(name)) changed[name] = value;
    }
    changes.insert(std::move(changed));
  }
  if (combinations.size() > 1 && changes.size() == 1)
    refuse("its combinations are all the same, as the environment already has the values that they set");
}

std::string axes_of(const Combination& combination) {
  std::string text;
  for (const auto& [name, value] : combination) {
    text += (text.empty() ? "" : ",") + name + "=";
    for (const char c : value.value_or(unset_word)) {
      const bool is_special = std::string_view{"/=*?%"}.find(c) != std::string_view::npos;
      text += is_special ? fmt::format("%{:02X}", static_cast<int>(c)) : std::string(1, c);
    }
  }
  return text;
}

std::string env_prefix(const Combination& combination) {
  std::string removals;
  std::string settings;
  for (const auto& [name, value] : combination) {
    if (value) {
      settings += fmt::format("{}={} ", name, shell_word(*value));
    } else {
      removals += fmt::format("-u {} ", name);
    }
  }
  return combination.empty() ? "" : "env " + removals + settings;
}

ScopedEnvironment::ScopedEnvironment(const Combination& combination) {
  for (const auto& [name, value] : combination) before_.push_back({name, value_now(name)});
  assign(combination);
}

ScopedEnvironment::~ScopedEnvironment() { assign(before_); }

}  // namespace dtest
