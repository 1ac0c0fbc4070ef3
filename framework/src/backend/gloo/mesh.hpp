// Connecting the ranks.
#pragma once

#include <gloo/context.h>
#include <gloo/transport/device.h>
#include <mpi.h>

#include <memory>

#include "abortable.hpp"

namespace dtest::gloo_backend {

/// The address to listen on, with the thread that moves the data of every communicator.
using Device = std::shared_ptr<gloo::transport::Device>;

/// On the interface that GLOO_SOCKET_IFNAME names; else on loopback or the host name's address.
Device open_device(bool one_host);

/// A Gloo context with a TCP connection to each other rank.
class Mesh final : public gloo::Context {
 public:
  /// Collective over `members`, which carries the addresses.
  Mesh(const Device& device, MPI_Comm members);

  /// Makes the call that another thread is in throw, and any later one that waits.
  void abort() { transport_->abort(); }

 private:
  std::shared_ptr<AbortableTransport> transport_;
};

}  // namespace dtest::gloo_backend
