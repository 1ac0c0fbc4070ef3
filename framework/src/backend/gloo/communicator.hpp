#pragma once

#include <dtest/backend.hpp>

#include "mesh.hpp"

namespace dtest::gloo_backend {

/// Collective over `members`.
std::unique_ptr<Communicator> make_communicator(const Device& device, MPI_Comm members,
                                                const CommSetup& setup);

}  // namespace dtest::gloo_backend
