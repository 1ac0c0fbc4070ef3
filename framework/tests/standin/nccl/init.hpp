#pragma once

#include "nccl/communicator.hpp"

namespace standin {

/// Whether the ID's server must be there already, or may yet be started by another rank.
enum class Server { running, expected };

/// Starts to meet the other ranks at `comm.id`. The communicator must outlive the completion.
Completion join(Communicator& comm, Server server);

}  // namespace standin
