// Several runs of one selection, each under other variables, as one run.
#pragma once

#include "report/run.hpp"

namespace dtest {

struct Part {
  std::string axes;  ///< "A=1,B=2", to add to each of its ids. No two parts have the same.
  Run run;           ///< Open and empty until it has been tried.

  [[nodiscard]] bool was_tried() const { return run.state != Run::State::open; }
};

/// Passes only if every part does. A part without a plan stands in with the cases of another, as not run.
/// Cases with a result come first, as a journal has no gaps. Only failures have rerun lines; the info has
/// none.
Run merge(const std::vector<Part>& parts);

/// The journal that replays as `run`, which has ended and has no gaps.
std::string whole_journal(const Run& run);

}  // namespace dtest
