#include "plan/fatal_cases.hpp"

#include <map>
#include <span>

#include "core/case_key.hpp"

namespace dtest {

void skip_cases_like(const std::vector<std::size_t>& fatal, std::vector<Case>& plan, std::size_t first) {
  constexpr int enough = 2;
  const auto kind_of = [](const Case& each) {
    bool in_place = false;
    bool is_empty = false;
    const CaseKey key{each.id};
    for (const auto& [axis, value] : key.axes()) {
      in_place |= axis == "layout" && value.starts_with("inplace");
      is_empty |= axis == "count" && value == "0";
    }
    return std::tuple{each.test, each.variant, in_place, is_empty};
  };
  std::map<decltype(kind_of(Case{})), int> deaths;
  for (const std::size_t index : fatal) {
    if (plan.at(index).variant.algorithm != 0) ++deaths[kind_of(plan[index])];
  }
  if (deaths.empty()) return;
  for (Case& each : std::span{plan}.subspan(first)) {
    if (each.variant.algorithm == 0 || !each.skip_reason.empty()) continue;
    if (const auto found = deaths.find(kind_of(each)); found != deaths.end() && found->second >= enough)
      each.skip_reason = "two cases like it have ended the job with this algorithm";
  }
}

}  // namespace dtest
