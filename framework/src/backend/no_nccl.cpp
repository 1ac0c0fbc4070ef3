#include <optional>

#include "backend/backend.hpp"

namespace dtest {

std::optional<BackendKit> nccl_kit() { return std::nullopt; }

}  // namespace dtest
