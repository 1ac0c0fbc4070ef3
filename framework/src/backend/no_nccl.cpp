#include <optional>

#include "backend/backend.hpp"

namespace dtest {

std::optional<BackendEntry> nccl_entry() { return std::nullopt; }

}  // namespace dtest
