// One rank's Trials in a run that `dtest reproduce` has started, up to the first that went wrong.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>

#include <dtest/backend.hpp>

#include "core/script.hpp"

namespace dtest {

class TrialLog {
 public:
  /// For a Trial that has just been filled. Returns its number.
  std::uint64_t add(ScriptStep step, const void* input, const void* output);
  /// The library gets this call. Those of one group have the same `group`, which is 0 outside any.
  void start(const Operation& operation, std::uint64_t group);
  /// Ends the section that is open.
  void verified() { buffers_.clear(); }
  /// For a Trial that met a known defect, and so would go wrong on a sound library too.
  void forget(std::uint64_t number);
  /// `script` has all but the steps. Only the first failure counts.
  void fail(std::uint64_t number, CallScript script);
  /// Hands the latest few Trials to `on_trial`, as the process may not outlive them. `script` is as for
  /// `fail`.
  void announce(CallScript script) const;

  std::function<void(const CallScript&)> on_trial;

  [[nodiscard]] const std::optional<CallScript>& script() const { return script_; }

 private:
  struct Entry {
    ScriptStep step;
    std::uint64_t group = 0;
  };

  [[nodiscard]] Entry* find(std::uint64_t number);

  std::deque<Entry> entries_;
  std::uint64_t count_ = 0;
  std::uint64_t batches_ = 0;
  std::map<const void*, std::uint64_t> buffers_;  ///< Of the Trials that were filled since the last check.
  std::optional<CallScript> script_;
};

}  // namespace dtest
