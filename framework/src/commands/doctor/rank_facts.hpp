#pragma once

#include "commands/doctor/command.hpp"
#include "job/probe.hpp"
#include "os/isolated.hpp"
#include "preflight/facts.hpp"

namespace dtest::doctor {

/// What one rank tells rank 0.
struct RankFacts {
  Facts facts;
  Probe probe{.cause = "the search for GPUs broke off"};
  std::string error;
  std::string step;  ///< What it was about to do.
};

void to_json(Json& json, const RankFacts& account);
void from_json(const Json& json, RankFacts& account);

/// Passes the account so far to `progress` before each step, any of which can crash or hang.
void look_around(const Request& request, const Progress& progress);

}  // namespace dtest::doctor
