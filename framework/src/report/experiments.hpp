// What came of repeating a wrong result on other ranks. The journal has these in its section "experiments".
#pragma once

#include "report/run.hpp"

namespace dtest {

inline constexpr const char* experiments_section = "experiments";

/// It stands for the wrong results of one test at one site that have the same suspects, or none but its
/// culprits.
struct Experiment {
  std::string suite;
  std::string test;
  std::string site;
  std::string id;  ///< The case that was repeated.
  std::vector<int> suspects;
  std::vector<int> culprits;
  std::vector<int> link;
  bool follows_no_rank = false;
  std::string text;
};

/// Whether it is a wrong result that nothing excuses, and that no experiment has served.
bool awaits_experiment(const Failure& failure, const Outcome& outcome);

/// The run's section, with one more experiment.
std::string with_experiment(const Run& run, const Experiment& experiment);

/// Gives the failures the verdicts of the experiments in the run's section. Throws Json::exception.
void apply_experiments(Run& run);

}  // namespace dtest
