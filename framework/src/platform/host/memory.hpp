#pragma once

#include <cstddef>
#include <filesystem>

namespace dtest {

std::size_t physical_memory();

/// What this process could still get: the least that the kernel and its control group leave. `root` is for
/// tests.
std::size_t available_host_memory(const std::filesystem::path& root = "/");

}  // namespace dtest
