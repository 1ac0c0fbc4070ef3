// The platforms of this program: the built-in ones, and those that registered themselves.
#pragma once

#include <vector>

#include <dtest/runtime.hpp>

#include "oracle/job.hpp"
#include "platform/pool.hpp"

namespace dtest {

/// Null if there is none of that name.
const PlatformEntry* find_platform(std::string_view name);

/// Null if there is no such platform, as for "cuda" in a build without CUDA.
std::unique_ptr<Runtime> make_runtime(std::string_view platform);

std::unique_ptr<Runtime> make_host_runtime();

/// It adds nothing in a build without CUDA.
void add_cuda_platform(std::vector<PlatformEntry>& platforms);

}  // namespace dtest
