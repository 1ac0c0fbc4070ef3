#include "messages.hpp"

#include <fmt/format.h>

#include "scratch.hpp"

namespace dtest::gloo_backend {
namespace {

/// Gloo's collectives number their slots from 2^56.
constexpr std::uint64_t slot = 0;

}  // namespace

void Messages::send(View data, int peer) {
  if (peer == context_.rank) return own_sends_.push_back(data);
  sends_.emplace_back(context_.createUnboundBuffer(data.data, data.bytes()))->send(peer, slot);
}

void Messages::recv(View data, int peer) {
  if (peer == context_.rank) return own_recvs_.push_back(data);
  recvs_.emplace_back(context_.createUnboundBuffer(data.data, data.bytes()))->recv(peer, slot);
}

void Messages::complete() {
  deliver_own();
  for (const auto& buffer : recvs_) buffer->waitRecv();
  for (const auto& buffer : sends_) buffer->waitSend();
  recvs_.clear();
  sends_.clear();
}

void Messages::deliver_own() {
  if (own_sends_.size() != own_recvs_.size()) {
    throw Error(
        fmt::format("the sends of this rank to itself ({}) and their receives ({}) must pair up in one group",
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

}  // namespace dtest::gloo_backend
