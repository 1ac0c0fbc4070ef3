// Which fault RELAY_FAULT chooses, and where this process stands in the job.
#pragma once

#include <string>
#include <string_view>

namespace relay_mpi {

/// Whether `name` is the chosen fault and this process has it. Every process has a fault of the library.
bool active(std::string_view name);

/// Whether `name` is the chosen fault and its link joins this process to the world rank `peer`.
bool active_on_link(std::string_view name, int peer);

/// A number below `limit`, from a sequence with a fixed seed.
std::size_t draw(std::size_t limit);

int world_rank();

/// The host that RELAY_HOSTS gives to a world rank; empty without that variable.
std::string_view host_of(int rank);

/// Ends the job because of a bad setting.
[[noreturn]] void refuse(const std::string& reason);

}  // namespace relay_mpi
