#include "abortable.hpp"

#include <stdexcept>
#include <utility>
#include <vector>

namespace dtest::gloo_backend {

using gloo::transport::UnboundBuffer;

class AbortableTransport::Buffer final : public UnboundBuffer {
 public:
  Buffer(AbortableTransport& owner, std::unique_ptr<UnboundBuffer> real)
      : UnboundBuffer(real->ptr, real->size), owner_(owner), real_(std::move(real)) {}

  void send(int peer, std::uint64_t slot, std::size_t offset, std::size_t bytes) override {
    real_->send(peer, slot, offset, bytes);
  }
  void recv(int peer, std::uint64_t slot, std::size_t offset, std::size_t bytes) override {
    real_->recv(peer, slot, offset, bytes);
  }
  void recv(std::vector<int> peers, std::uint64_t slot, std::size_t offset, std::size_t bytes) override {
    real_->recv(std::move(peers), slot, offset, bytes);
  }

  bool waitSend(int* peer, std::chrono::milliseconds timeout) override {
    return await([&] { return real_->waitSend(peer, timeout); });
  }
  bool waitRecv(int* peer, std::chrono::milliseconds timeout) override {
    return await([&] { return real_->waitRecv(peer, timeout); });
  }
  void abortWaitSend() override { real_->abortWaitSend(); }
  void abortWaitRecv() override { real_->abortWaitRecv(); }

 private:
  template <class Wait>
  bool await(Wait wait) {
    struct Leave {
      AbortableTransport& owner;
      ~Leave() { owner.set_awaited(nullptr); }
    } const leave{owner_};
    owner_.set_awaited(real_.get());
    if (!wait()) throw std::runtime_error("the communicator was aborted");
    return true;
  }

  AbortableTransport& owner_;
  std::unique_ptr<UnboundBuffer> real_;
};

namespace {

/// Gloo remembers an abort, so this also ends a wait that has yet to begin.
void abort_waits(UnboundBuffer* buffer) {
  if (buffer == nullptr) return;
  buffer->abortWaitSend();
  buffer->abortWaitRecv();
}

}  // namespace

AbortableTransport::AbortableTransport(std::shared_ptr<gloo::transport::Context> real)
    : Context(real->rank, real->size), real_(std::move(real)) {
  setTimeout(real_->getTimeout());
}

std::unique_ptr<UnboundBuffer> AbortableTransport::createUnboundBuffer(void* data, std::size_t bytes) {
  return std::make_unique<Buffer>(*this, real_->createUnboundBuffer(data, bytes));
}

void AbortableTransport::abort() {
  const std::scoped_lock lock{guard_};
  aborted_ = true;
  abort_waits(awaited_);
}

void AbortableTransport::set_awaited(UnboundBuffer* buffer) {
  const std::scoped_lock lock{guard_};
  awaited_ = buffer;
  if (aborted_) abort_waits(awaited_);
}

}  // namespace dtest::gloo_backend
