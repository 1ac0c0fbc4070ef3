#include "nccl/point_to_point.hpp"

#include <algorithm>
#include <cstring>

#include "nccl/wrong_data.hpp"

namespace standin {
namespace {

/// A message passes through its channel a chunk at a time. An empty message is one empty chunk.
class Transfer {
 public:
  Transfer(const Communicator& comm, const Operation& operation)
      : comm_(comm),
        operation_(operation),
        from_(operation.kind == Kind::send ? comm.rank : operation.root),
        to_(operation.kind == Kind::send ? operation.root : comm.rank),
        channel_(comm.fabric->channel(from_, to_)),
        buffer_(comm.fabric->channel_buffer(from_, to_)),
        size_(operation.bytes(operation.count)) {}

  bool operator()() {
    if (!buffers_) buffers_ = find_buffers(operation_, comm_);
    if (!buffers_) return true;
    return operation_.kind == Kind::send ? send() : receive();
  }

 private:
  [[nodiscard]] std::size_t chunk() const { return std::min(size_ - done_, Fabric::buffer_size); }

  bool send() {
    if (channel_.full) return false;
    if (std::exchange(started_, true) && done_ == size_) return true;
    channel_.signature = operation_.signature();
    channel_.left_out = operation_.fault == FaultKind::drop_rank;
    if (size_ != 0) std::memcpy(buffer_, &buffers_->input[done_], chunk());
    done_ += chunk();
    if (done_ < size_) note_progress();
    channel_.full = true;
    return false;
  }

  bool receive() {
    if (mismatched_ || !channel_.full) return false;
    const Signature& theirs = channel_.signature;
    mismatched_ = theirs.count != operation_.count || theirs.type != static_cast<int>(operation_.type);
    if (mismatched_) {
      complain_of_mismatch(to_, operation_.signature(), from_, theirs);
      return false;
    }
    if (size_ != 0 && !channel_.left_out) {
      const bool cut_short = operation_.fault == FaultKind::short_write && done_ + chunk() == size_;
      std::memcpy(&buffers_->output[done_], buffer_, chunk() - (cut_short ? operation_.bytes(1) : 0));
    }
    done_ += chunk();
    channel_.full = false;
    if (done_ < size_) {
      note_progress();
      return false;
    }
    damage(operation_.fault, buffers_->output, operation_.bytes(1));
    return true;
  }

  const Communicator& comm_;
  Operation operation_;
  int from_;
  int to_;
  Fabric::Channel& channel_;
  std::byte* buffer_;
  std::size_t size_;

  std::optional<Buffers> buffers_;
  std::size_t done_ = 0;
  bool started_ = false;
  bool mismatched_ = false;
};

}  // namespace

Step transfer_step(const Communicator& comm, const Operation& operation) { return Transfer(comm, operation); }

}  // namespace standin
