#include "runner/forced_choices.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/spelling.hpp"

namespace dtest {

bool is_allowed_by(const CommSetup& setup, const Path& path) {
  const auto fits = [](const std::string& forced, const std::string& taken) {
    return forced.empty() || taken == unknown_path || forced == normalized(taken);
  };
  return fits(setup.algorithm, path.algorithm) && fits(setup.protocol, path.protocol);
}

void ForcedChoices::note(Variant variant, bool made) {
  variant.mode = 0;
  if (variant != Variant{}) made_[variant] |= made;
}

std::optional<Failure> ForcedChoices::untested(const Scope& scope, bool each_counts) const {
  std::vector<std::string> choices;
  for (const auto& [variant, made] : made_) {
    if (made && !each_counts) return std::nullopt;
    if (made) continue;
    std::string& text = choices.emplace_back();
    if (variant.algorithm != 0) text = " --algo " + scope.algorithms.at(variant.algorithm);
    if (variant.protocol != 0) text += " --proto " + scope.protocols.at(variant.protocol);
  }
  if (choices.empty()) return std::nullopt;
  return Failure{.kind = Kind::assertion,
                 .site = "skipped",
                 .message = fmt::format("never tested:{}\nThe library ran no call on it. "
                                        "The cases that passed do not depend on it.",
                                        fmt::join(choices, ";"))};
}

}  // namespace dtest
