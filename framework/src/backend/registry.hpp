// The backends of this program: the built-in ones, and those that registered themselves.
#pragma once

#include <dtest/backend.hpp>

namespace dtest {

const std::vector<BackendEntry>& backends();

/// Null if there is none of that name.
const BackendEntry* find_backend(std::string_view name);

BackendEntry mpi_entry();
/// Empty in a build without CUDA.
std::optional<BackendEntry> nccl_entry();

// docs/reference/defects.md lists these.
std::vector<KnownDefect> mpi_defects(const Library& library);
std::vector<KnownDefect> nccl_defects(int version);

}  // namespace dtest
