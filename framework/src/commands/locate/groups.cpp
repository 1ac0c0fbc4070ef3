#include "commands/locate/groups.hpp"

#include "blame/bisection.hpp"

namespace dtest::locate {

GroupSearch search_groups(const std::vector<int>& ranks, const GroupResults& results) {
  std::map<std::vector<int>, bool> failed;
  for (const auto& [group, symptom] : results) failed[group] = symptom.has_value();
  const Bisection bisection = bisect(ranks, failed);
  GroupSearch search{.next = bisection.next};
  for (const auto& [basis, named, seen_in] : bisection.parts) {
    using enum Bisection::Basis;
    search.faults.push_back({basis == replaced ? Fault::Part::rank : Fault::Part::group,
                             results.at(seen_in).value(), named,
                             basis == replaced      ? Fault::Basis::collectives
                             : basis == together    ? Fault::Basis::together
                             : basis == inseparable ? Fault::Basis::inseparable
                                                    : Fault::Basis::unnarrowed});
  }
  return search;
}

}  // namespace dtest::locate
