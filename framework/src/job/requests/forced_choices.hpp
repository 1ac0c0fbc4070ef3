// Which of the algorithms and protocols that the user asked for have really been tested.
#pragma once

#include <map>
#include <optional>

#include <dtest/backend.hpp>

#include "cli/options.hpp"
#include "report/run.hpp"

namespace dtest {

class RunLog;

/// Groups of one, empty calls and messages pass with any algorithm, even one that the hardware lacks.
class ForcedChoices {
 public:
  ForcedChoices() = default;
  /// With what earlier attempts at `run` have noted.
  /// The cases `fatal` ended an attempt before they could be noted.
  ForcedChoices(const Run& run, const std::vector<std::size_t>& fatal);

  /// Records a call that needs an algorithm. `made` is false if the library turned it down, or took another
  /// path than `setup` names.
  void note(const CommSetup& setup, bool made, RunLog& log);

  /// A failure that names each algorithm and each protocol that no call was made with. Under --fail-on-skip,
  /// also for each pair of them that was always turned down.
  [[nodiscard]] std::optional<Failure> untested(const Options& options) const;

 private:
  /// By algorithm and protocol, of which one may be empty.
  std::map<std::pair<std::string, std::string>, bool> made_;
};

}  // namespace dtest
