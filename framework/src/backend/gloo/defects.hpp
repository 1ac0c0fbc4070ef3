#pragma once

#include <dtest/backend.hpp>

namespace dtest::gloo_backend {

/// docs/reference/defects.md lists these.
std::vector<KnownDefect> gloo_defects();

}  // namespace dtest::gloo_backend
