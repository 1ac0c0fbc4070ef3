#pragma once

#include <nccl.h>

#include <cstdint>

namespace standin {

/// Validates a configuration, which may be null, and finds the blocking mode that it and the environment ask
/// for.
ncclResult_t read_config(const ncclConfig_t* config, bool& blocking);

/// An integer NCCL_ variable. Like NCCL, ignores a value that is not a number.
std::int64_t nccl_variable(const char* name, std::int64_t fallback);

}  // namespace standin
