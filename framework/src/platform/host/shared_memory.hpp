// Memory that the processes of one host share. It has no name in a file system, so a killed job leaves
// nothing.
#pragma once

#include <dtest/runtime.hpp>

namespace dtest {

// Both throw Error.
Runtime::Shared allocate_shared_memory(std::size_t bytes);
Memory map_shared_memory(const std::string& handle, std::size_t bytes);

}  // namespace dtest
