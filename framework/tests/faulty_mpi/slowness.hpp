#pragma once

#include <functional>
#include <string_view>

#include "call.hpp"

namespace faulty_mpi {

/// Whether `name` is the fault that only costs time. If so, it is chosen.
bool choose_slowness(std::string_view name);

bool is_slowed(const Call& call);

/// Runs `real`, a blocking send or receive, and delays it as the settings say.
int run_slowly(const Call& call, const std::function<int()>& real);

}  // namespace faulty_mpi
