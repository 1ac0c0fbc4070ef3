// A step of start-up: every rank contributes, rank 0 decides, and all learn the decision.
#pragma once

#include <functional>

#include "consensus/peers.hpp"
#include "core/json.hpp"
#include "watchdog/recorder.hpp"

namespace dtest {

/// Thrown on every rank once rank 0 has printed why the job cannot run.
struct Refused {
  std::string setup_fault;  ///< On rank 0, that reason, unless it is a slip in the options.
};

/// An exception from either function, on any rank, becomes one message and Refused.
Json gather_and_decide(const Peers& peers, Recorder& recorder, const char* purpose,
                       const std::function<Json()>& contribute,
                       const std::function<Json(const std::vector<Json>&)>& decide);

/// Throws SetupError, showing who has what, unless the text `field` is the same in all contributions.
/// The message points to doctor if the difference is one `of_setup`.
void require_same(const std::vector<Json>& contributions, const char* field, const std::string& complaint,
                  bool of_setup = true);

}  // namespace dtest
