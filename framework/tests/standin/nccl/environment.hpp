#pragma once

// NCCL's variables, which come from the environment or from its configuration files.

#include <cstdint>
#include <optional>
#include <string>

namespace standin {

/// Adds what the configuration files set to the environment, where that lacks it. Only the first call does.
void load_conf_files();

std::optional<std::string> nccl_text(const char* name);

/// Like NCCL, ignores a value that is not a number.
std::int64_t nccl_variable(const char* name, std::int64_t fallback);

/// Whether the version being imitated is `version` or a later one. 22403 is 2.24.3.
bool nccl_from(int version);

}  // namespace standin
