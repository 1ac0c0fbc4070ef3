// A message that is longer than its receive makes Gloo abort the receiving process.
#pragma once

#include <gloo/context.h>
#include <gloo/transport/unbound_buffer.h>

#include <deque>
#include <memory>
#include <vector>

#include <dtest/calls.hpp>

namespace dtest::gloo_backend {

/// The sends and receives of one communicator. Those between two ranks match in the order of posting.
class Messages {
 public:
  explicit Messages(gloo::Context& context) : context_(context) {}

  /// Neither waits for the peer.
  void send(View data, int peer);
  void recv(View data, int peer);

  /// Waits for all that was posted.
  void complete();

 private:
  using Buffers = std::vector<std::unique_ptr<gloo::transport::UnboundBuffer>>;

  /// Gloo has no connection from a rank to itself.
  void deliver_own();

  gloo::Context& context_;
  Buffers sends_;
  Buffers recvs_;
  std::deque<View> own_sends_;
  std::deque<View> own_recvs_;
};

}  // namespace dtest::gloo_backend
