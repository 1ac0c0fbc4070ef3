// The JSON form in which facts travel.
#pragma once

#include "core/json.hpp"
#include "preflight/facts.hpp"

namespace dtest::preflight {

/// Rank 0 reads this from every rank of a run, so it leaves out the fields that have their default.
Json without_defaults(const Facts& own);

void to_json(Json& json, const Facts& facts);
void from_json(const Json& json, Facts& facts);

}  // namespace dtest::preflight
