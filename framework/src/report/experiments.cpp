#include "report/experiments.hpp"

#include <algorithm>

#include "core/case_key.hpp"
#include "core/json.hpp"

namespace dtest {

DTEST_JSON_FIELDS(Experiment, suite, test, site, id, suspects, culprits, link, follows_no_rank, text)

namespace {

std::vector<Experiment> experiments_of(const Run& run) {
  const auto found = run.sections.find(experiments_section);
  if (found == run.sections.end()) return {};
  return parse_json(found->second).get<std::vector<Experiment>>();
}

/// Those of `ranks` that take part in the case, which runs on the first so many that are not idle.
std::vector<int> in_group_of(const std::string& id, std::vector<int> ranks,
                             const std::vector<RankInfo>& all) {
  std::uint64_t left = CaseKey{id}.ranks();
  const auto last =
      std::ranges::find_if(all, [&](const RankInfo& rank) { return !rank.idle && --left == 0; });
  if (last != all.end()) std::erase_if(ranks, [&](int rank) { return rank > last->rank; });
  return ranks;
}

}  // namespace

bool awaits_experiment(const Failure& failure, const Outcome& outcome) {
  return outcome.status == Status::failed && failure.kind == Kind::wrong_data && failure.known.empty() &&
         failure.experiment.empty();
}

std::string with_experiment(const Run& run, const Experiment& experiment) {
  std::vector<Experiment> all = experiments_of(run);
  all.push_back(experiment);
  return to_line(all);
}

void apply_experiments(Run& run) {
  const std::vector<Experiment> all = experiments_of(run);
  if (all.empty()) return;
  for (CaseRecord& record : run.cases) {
    for (Failure& failure : record.outcome.failures) {
      if (!awaits_experiment(failure, record.outcome)) continue;
      const TestRecord& test = run.tests[record.test];
      const auto present = [&](const std::vector<int>& ranks) {
        return in_group_of(record.id, ranks, run.info.ranks);
      };
      const auto own = std::ranges::find_if(all, [&](const Experiment& each) {
        if (each.test != test.name || each.suite != test.suite) return false;
        if (each.site != failure.site && std::ranges::count(failure.fits, each.site) == 0) return false;
        const bool agrees =
            !failure.suspects.empty() && std::ranges::includes(each.culprits, failure.suspects);
        if (failure.suspects != each.suspects && !agrees) return false;
        // A case that failed without the ranks that were blamed has another cause.
        return (each.culprits.empty() || !present(each.culprits).empty()) && present(each.link) == each.link;
      });
      if (own == all.end()) continue;
      const std::vector<int> culprits = present(own->culprits);
      failure.experiment = own->text;
      failure.culprits = culprits;
      failure.link = own->link;
      if (!culprits.empty() || !own->link.empty() || own->follows_no_rank) failure.suspects = own->link;
    }
  }
}

}  // namespace dtest
