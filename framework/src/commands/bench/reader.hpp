#pragma once

#include <optional>

#include <fmt/format.h>

#include "cli/options.hpp"
#include "core/spelling.hpp"
#include "util/errors.hpp"
#include "util/portable.hpp"
#include "util/text.hpp"

namespace dtest::bench {

/// Reads the command's own options. Errors name the option as it was typed.
class Reader {
 public:
  explicit Reader(const RawOptions& raw_options) : raw_options_(raw_options) {}

  [[nodiscard]] bool has(const char* name) const { return raw_options_.contains(name); }

  /// The option's last value as it was typed, or an empty text if it was not given.
  [[nodiscard]] std::string text(const char* name) const {
    return has(name) ? raw_options_.at(name).back().value : "";
  }

  [[noreturn]] void refuse(const char* name, std::string_view why) const {
    const RawValue& given = raw_options_.at(name).back();
    throw UsageError(fmt::format("{} {}: {}", given.origin, given.value, why));
  }

  /// Of a repeated option the last value counts, as in nccl-tests, whose scripts append to their defaults.
  template <class Value, class Parse>
  [[nodiscard]] Value one(const char* name, Value usual, Parse parse) const {
    if (!has(name)) return usual;
    const RawValue& given = raw_options_.at(name).back();
    return prefixed(given.origin + ": ", [&] { return parse(given.value); });
  }

  [[nodiscard]] u64 number(const char* name, u64 usual, u64 least, u64 most) const {
    return one(name, usual, [&](const std::string& text) { return parse_between(text, least, most); });
  }

  /// `all` is what the word "all" stands for.
  template <class Value, class Parse>
  [[nodiscard]] std::vector<Value> list(const char* name, std::vector<Value> usual, Parse parse,
                                        const std::optional<std::vector<Value>>& all = {}) const {
    return one(name, std::move(usual), [&](const std::string& text) {
      if (all && (normalized(text) == "all" || trimmed(text) == "-1")) return *all;
      std::vector<Value> values;
      for (const std::string& item : split_list(text)) values.push_back(parse(item));
      if (values.empty()) throw UsageError("the list is empty");
      return values;
    });
  }

 private:
  const RawOptions& raw_options_;
};

}  // namespace dtest::bench
