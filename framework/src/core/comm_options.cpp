#include "core/comm_options.hpp"

#include <algorithm>
#include <charconv>
#include <climits>
#include <variant>

#include <fmt/format.h>

#include "core/spelling.hpp"
#include "util/errors.hpp"
#include "util/text.hpp"

namespace dtest {
namespace {

template <class T>
using Member = std::optional<T> CommOptions::*;

/// Stands for an entry of `CommOptions::own`.
template <class T>
using Own = std::type_identity<T>;

struct Key {
  std::string name;
  std::variant<Member<std::string>, Member<bool>, Member<int>, Own<std::string>, Own<bool>, Own<int>> place;
  int least = 0;  ///< Of a number, or of a text's length.
  int most = 0;
  int step = 1;
};

template <class T>
std::optional<T> value_in(const CommOptions& options, const Key& /*key*/, Member<T> member) {
  return options.*member;
}

template <class T>
std::optional<T> value_in(const CommOptions& options, const Key& key, Own<T> /*place*/) {
  const auto found = options.own.find(key.name);
  if (found == options.own.end() || std::holds_alternative<T>(found->second)) return options.get<T>(key.name);
  throw UsageError(fmt::format("{} must be {}", key.name,
                               std::is_same_v<T, int>    ? "an integer"
                               : std::is_same_v<T, bool> ? "true or false"
                                                         : "a text"));
}

template <class T>
void put_in(CommOptions& options, const Key& /*key*/, Member<T> member, T value) {
  options.*member = std::move(value);
}

template <class T>
void put_in(CommOptions& options, const Key& key, Own<T> /*place*/, T value) {
  options.own[key.name] = std::move(value);
}

std::vector<Key>& all_keys() {
  // NCCL's ranges. Where it would clamp a value in silence, this refuses it.
  static std::vector<Key> keys{
      {"name", &CommOptions::name, 1, 63},
      {"blocking", &CommOptions::blocking},
      {"traffic_class", &CommOptions::traffic_class, 0, 255},
      {"min_ctas", &CommOptions::min_ctas, 1, 64},
      {"max_ctas", &CommOptions::max_ctas, 1, 64},
      {"cga_cluster_size", &CommOptions::cga_cluster_size, 0, 8},
      {"cta_policy", &CommOptions::cta_policy, 0, 2},
      {"nvls_ctas", &CommOptions::nvls_ctas, 1, 64},
      {"channels_per_net_peer", &CommOptions::channels_per_net_peer, 1, 64},
      {"net_name", &CommOptions::net_name, 1, 63},
      {"split_share", &CommOptions::split_share},
      {"shrink_share", &CommOptions::shrink_share},
      {"collnet_enable", &CommOptions::collnet_enable},
      {"nvlink_centric_sched", &CommOptions::nvlink_centric_sched},
      {"unique_ids", &CommOptions::unique_ids, 1, 4096},
  };
  return keys;
}

const Key& key_named(std::string_view typed) {
  // NCCL's own names differ only in case and underscores, but for these two.
  if (normalized(typed) == "commname") typed = "name";
  if (normalized(typed) == "nchannelspernetpeer") typed = "channels_per_net_peer";
  std::vector<std::string_view> names;
  for (const Key& key : all_keys()) names.emplace_back(key.name);
  const Key& key = all_keys().at(parse_choice("key", typed, names));
  // Registering happens before `main`, where there is no way to report this.
  if (std::ranges::count(names, normalized(key.name), normalized) > 1)
    throw UsageError(fmt::format("the key {} is registered twice, with different types or ranges", key.name));
  return key;
}

[[noreturn]] void refuse_range(const Key& key, std::string_view value) {
  throw UsageError(fmt::format("{} must be between {} and {}, got {}", key.name, key.least, key.most, value));
}

void check(const Key& /*key*/, bool /*value*/) {}

void check(const Key& key, int value) {
  if (value < key.least || value > key.most) refuse_range(key, std::to_string(value));
  if (key.step > 1 && value % key.step != 0)
    throw UsageError(fmt::format("{} must be a multiple of {}, got {}", key.name, key.step, value));
}

void check(const Key& key, const std::string& value) {
  if (std::ssize(value) >= key.least && std::ssize(value) <= key.most && value == printable_line(value))
    return;
  throw UsageError(fmt::format("{} must be {} to {} bytes of plain text, got '{}'", key.name, key.least,
                               key.most, printable_line(value)));
}

void read(const Key& /*key*/, std::string_view text, std::string& value) { value = text; }

void read(const Key& key, std::string_view text, bool& value) {
  try {
    value = parse_switch(text);
  } catch (const UsageError&) {
    throw UsageError(fmt::format("{} must be true or false, got '{}'", key.name, text));
  }
}

void read(const Key& key, std::string_view text, int& value) {
  std::string_view digits = text.starts_with('+') ? text.substr(1) : text;
  const bool hexadecimal = digits.starts_with("0x") || digits.starts_with("0X");
  if (hexadecimal) digits.remove_prefix(2);
  const char* const begin = std::to_address(digits.begin());
  const auto [end, error] = std::from_chars(begin, begin + digits.size(), value, hexadecimal ? 16 : 10);
  if (error == std::errc::invalid_argument || end != begin + digits.size())
    throw UsageError(fmt::format("{} must be an integer, got '{}'", key.name, text));
  if (error != std::errc{}) refuse_range(key, text);
}

}  // namespace

void add_comm_option_key(const CommOptionKey& own) {
  using enum CommOptionKey::Type;
  Key key{own.name, Own<int>{}, own.least, own.most, own.step};
  if (own.type == text) key.place = Own<std::string>{};
  if (own.type == flag) key.place = Own<bool>{};
  const auto is_same = [&](const Key& other) {
    return other.name == key.name && other.place.index() == key.place.index() && other.least == key.least &&
           other.most == key.most;
  };
  if (std::ranges::none_of(all_keys(), is_same)) all_keys().push_back(std::move(key));
}

bool is_built_in_comm_option(std::string_view name) {
  return std::visit([](auto place) { return std::is_member_pointer_v<decltype(place)>; },
                    key_named(name).place);
}

void set_comm_option(CommOptions& options, std::string_view assignment) {
  const std::size_t equals = assignment.find('=');
  if (equals == std::string_view::npos)
    throw UsageError(fmt::format("'{}' is not key=value, such as traffic_class=3", assignment));
  const Key& key = key_named(trimmed(assignment.substr(0, equals)));
  std::visit(
      [&](auto place) {
        const auto earlier = value_in(options, key, place);
        std::decay_t<decltype(*earlier)> value{};
        read(key, trimmed(assignment.substr(equals + 1)), value);
        check(key, value);
        if (earlier && *earlier != value)
          throw UsageError(fmt::format("{} is given twice, as '{}' and as '{}'", key.name, *earlier, value));
        put_in(options, key, place, value);
      },
      key.place);
}

void check_comm_options(const CommOptions& options) {
  for (const auto& [name, value] : options.own) {
    const Key& key = key_named(name);
    if (is_built_in_comm_option(name))
      throw UsageError(fmt::format("{} is a member of CommOptions, and no key of `own`", key.name));
    if (key.name != name)
      throw UsageError(fmt::format("the key '{}' is spelt {}", printable_line(name), key.name));
  }
  for (const Key& key : all_keys()) {
    std::visit(
        [&](auto place) {
          if (const auto value = value_in(options, key, place)) check(key, *value);
        },
        key.place);
  }
  if (options.min_ctas.value_or(0) > options.max_ctas.value_or(INT_MAX)) {
    throw UsageError(
        fmt::format("min_ctas must be at most max_ctas ({}), got {}", *options.max_ctas, *options.min_ctas));
  }
}

std::vector<std::pair<std::string_view, std::string>> list_comm_options(const CommOptions& options) {
  std::vector<std::pair<std::string_view, std::string>> set;
  for (const Key& key : all_keys()) {
    std::visit(
        [&](auto place) {
          if (const auto value = value_in(options, key, place))
            set.emplace_back(key.name, fmt::format("{}", *value));
        },
        key.place);
  }
  return set;
}

CommOptions overlaid(CommOptions options, const CommOptions& changes) {
  for (const Key& key : all_keys()) {
    std::visit(
        [&](auto place) {
          if (const auto value = value_in(changes, key, place)) put_in(options, key, place, *value);
        },
        key.place);
  }
  options.own.insert(changes.own.begin(), changes.own.end());  // An unknown key must come to the check.
  return options;
}

}  // namespace dtest
