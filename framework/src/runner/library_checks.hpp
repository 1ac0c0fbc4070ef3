// Whether the library that a rank has loaded is the one that the user asked to test.
#pragma once

#include "doctor/facts.hpp"
#include "runner/options.hpp"

namespace dtest {

/// For --nccl-lib. A host that lacks the folder loads another NCCL in silence, and would qualify that one.
/// Throws SetupError.
void require_nccl_from(const std::string& folder, const std::string& backend);

/// NCCL goes on in silence without a plugin or a file that its settings name. Throws SetupError.
void require_named_parts(doctor::Facts facts);

/// For --env-matrix. A variable of NCCL's that nothing reads would make every combination the same. Throws
/// UsageError.
void require_variables_read(const Options& options, const std::string& backend, doctor::Facts facts);

}  // namespace dtest
