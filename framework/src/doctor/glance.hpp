// The checks that are cheap enough for every run, and the JSON form in which facts travel.
#pragma once

#include "core/json.hpp"
#include "doctor/facts.hpp"

namespace dtest::doctor {

/// A rank's cheap facts, which it adds to a step of start-up as "glance".
Json glance(const Facts& own);

/// On rank 0, from every rank's contribution to that step.
std::vector<Facts> glances(const std::vector<Json>& contributions, const std::vector<RankInfo>& ranks);

/// A sound set-up gives none.
std::vector<std::string> warnings(const std::vector<Facts>& all, bool on_nccl);

void to_json(Json& json, const Facts& facts);
void from_json(const Json& json, Facts& facts);

}  // namespace dtest::doctor
