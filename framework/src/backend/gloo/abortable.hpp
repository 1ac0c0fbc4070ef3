#pragma once

#include <gloo/transport/context.h>

#include <memory>
#include <mutex>

namespace dtest::gloo_backend {

/// Gloo's transport, with waits that another thread can end. Gloo can abort the wait of one buffer, but its
/// collectives make buffers of their own, and carry on after an aborted wait as if the data had come.
/// One thread at a time may wait.
class AbortableTransport final : public gloo::transport::Context {
 public:
  explicit AbortableTransport(std::shared_ptr<gloo::transport::Context> real);

  std::unique_ptr<gloo::transport::Pair>& getPair(int peer) override { return real_->getPair(peer); }
  std::unique_ptr<gloo::transport::Pair>& createPair(int peer) override { return real_->createPair(peer); }
  /// The buffer must not outlive this object.
  std::unique_ptr<gloo::transport::UnboundBuffer> createUnboundBuffer(void* data, std::size_t bytes) override;

  /// The present wait and all later ones throw.
  void abort();

 private:
  class Buffer;

  void set_awaited(gloo::transport::UnboundBuffer* buffer);

  std::shared_ptr<gloo::transport::Context> real_;
  std::mutex guard_;
  gloo::transport::UnboundBuffer* awaited_ = nullptr;
  bool aborted_ = false;
};

}  // namespace dtest::gloo_backend
