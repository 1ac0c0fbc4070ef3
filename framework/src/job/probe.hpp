#pragma once

#include "core/json.hpp"
#include "job/placement.hpp"

namespace dtest {

class Runtime;

/// `runtime` is null for CUDA in a build without it. The host and the local rank are left to the caller.
Probe look_for_gpus(const Runtime* runtime);

void to_json(Json& json, const Probe& probe);
void from_json(const Json& json, Probe& probe);

}  // namespace dtest
