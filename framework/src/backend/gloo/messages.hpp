// A message that is longer than its receive makes Gloo abort the receiving process.
#pragma once

#include <fmt/format.h>
#include <gloo/context.h>
#include <gloo/transport/unbound_buffer.h>

#include <deque>
#include <memory>
#include <vector>

#include <dtest/calls.hpp>

#include "scratch.hpp"

namespace dtest::gloo_backend {

/// The sends and receives of one communicator. Those between two ranks match in the order of posting.
class Messages {
 public:
  explicit Messages(gloo::Context& context) : context_(context) {}

  /// Posts a send, without waiting for the peer.
  void send(View data, int peer) {
    if (peer == context_.rank) return own_sends_.push_back(data);
    sends_.emplace_back(context_.createUnboundBuffer(data.data, data.bytes()))->send(peer, slot);
  }

  /// Posts a receive, without waiting for the peer.
  void recv(View data, int peer) {
    if (peer == context_.rank) return own_recvs_.push_back(data);
    recvs_.emplace_back(context_.createUnboundBuffer(data.data, data.bytes()))->recv(peer, slot);
  }

  /// Waits for all that was posted.
  void complete() {
    deliver_own();
    for (const auto& buffer : recvs_) buffer->waitRecv();
    for (const auto& buffer : sends_) buffer->waitSend();
    recvs_.clear();
    sends_.clear();
  }

 private:
  using Buffers = std::vector<std::unique_ptr<gloo::transport::UnboundBuffer>>;

  /// Gloo's collectives number their slots from 2^56.
  static constexpr std::uint64_t slot = 0;

  /// Gloo has no connection from a rank to itself.
  void deliver_own() {
    if (own_sends_.size() != own_recvs_.size()) {
      throw Error(fmt::format(
          "the sends of this rank to itself ({}) and their receives ({}) must pair up in one group",
          own_sends_.size(), own_recvs_.size()));
    }
    for (; !own_sends_.empty(); own_sends_.pop_front(), own_recvs_.pop_front()) {
      const View from = own_sends_.front();
      const View to = own_recvs_.front();
      if (from.bytes() != to.bytes()) {
        throw Error(
            fmt::format("this rank sends {} bytes to itself, and receives {}", from.bytes(), to.bytes()));
      }
      copy(from, to);
    }
  }

  gloo::Context& context_;
  Buffers sends_;
  Buffers recvs_;
  std::deque<View> own_sends_;
  std::deque<View> own_recvs_;
};

}  // namespace dtest::gloo_backend
