#pragma once

#include <optional>
#include <string_view>

#include "fault.hpp"

namespace faulty_mpi {

/// The kind of damage with this name, aimed as the settings say.
std::optional<Fault> aimed_fault(std::string_view name);

}  // namespace faulty_mpi
