#pragma once

#include <nccl.h>

#include <cstdint>
#include <optional>
#include <string>

namespace standin {

/// What remains of a configuration, once the environment has had its say.
struct Options {
  bool blocking = true;
  std::optional<std::string> name;
  std::string description;  ///< " key=value" for the blocking mode and for every other field that is set.
};

/// Validates a configuration, which may be null.
ncclResult_t read_config(const ncclConfig_t* config, Options& options);

/// An integer NCCL_ variable. Like NCCL, ignores a value that is not a number.
std::int64_t nccl_variable(const char* name, std::int64_t fallback);

}  // namespace standin
