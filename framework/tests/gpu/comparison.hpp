// One job, done by the host's oracle and by a device's.
#pragma once

#include <optional>
#include <string>

#include "image.hpp"
#include "platform/registry.hpp"

namespace dtest::gpu {

/// The first way in which the two differ, or in which both misjudge an output. They fill the buffers, then
/// verify them unwritten, right, nearly right and damaged.
std::optional<std::string> compare_oracles(Runtime& device, const Image& image);

}  // namespace dtest::gpu
