#include <algorithm>
#include <cstring>

#include "common/hash.hpp"
#include "cudart/memory.hpp"
#include "nccl/collective.hpp"
#include "nccl/group.hpp"
#include "nccl/reduction.hpp"
#include "nccl/result.hpp"
#include "nccl/wrong_data.hpp"

namespace standin {
namespace {

constexpr const char* name = "ncclAllReduce";

struct Call {
  const void* send;
  void* receive;
  Signature signature;
  Reduction reduction;
  FaultKind fault;
};

/// From 2.19 until its fix in 2.29.7, the kernel that scales for a lone rank rounds each block's share down
/// and so misses the tail.
std::size_t elements_written(const Communicator& comm, const Call& call) {
  const std::size_t count = call.signature.count;
  const int version = settings().nccl_version;
  if (comm.size > 1 || !call.reduction.scale || version < 21900 || version >= 22907) return count;
  const auto divide_up = [](std::size_t a, std::size_t b) { return (a + b - 1) / b; };
  const std::size_t element_size = call.reduction.arithmetic->element_size;
  const std::size_t blocks = std::min<std::size_t>(32, divide_up(count * element_size, 16384));
  const std::size_t pack = 16 / element_size;
  return std::min(count, blocks * divide_up(count / blocks, pack) * pack);
}

/// Works through the buffer in chunks. For each, every rank offers its input, reduces one slice of all the
/// inputs, and collects all the slices. The barrier after each of the first two also frees the other's
/// buffer.
class AllReduce {
 public:
  AllReduce(const Communicator& comm, const Call& call)
      : comm_(comm),
        fabric_(*comm.fabric),
        call_(call),
        arithmetic_(*call.reduction.arithmetic),
        count_(elements_written(comm, call)) {}

  bool operator()() {
    // A bad pointer has raised a sticky error, which stops the device.
    if (input_ == nullptr && !find_buffers()) return true;
    while (!mismatched_ && fabric_.all_arrived()) {
      switch (phase_) {
        case Phase::offer: offer(); break;
        case Phase::reduce: reduce_slice(); break;
        case Phase::collect:
          collect();
          if (done_ < count_) break;
          damage_output();
          return true;
      }
    }
    return false;
  }

 private:
  enum class Phase { offer, reduce, collect };

  [[nodiscard]] std::size_t bytes(std::size_t elements) const { return elements * arithmetic_.element_size; }
  [[nodiscard]] std::size_t chunk() const { return std::min(count_ - done_, Fabric::buffer_size / bytes(1)); }

  std::byte* access(const void* pointer, std::size_t elements, const char* what) const {
    return device_access(pointer, bytes(elements), bytes(1), comm_.device, what);
  }

  bool find_buffers() {
    const std::size_t stray = call_.fault == FaultKind::stray_write ? 1 : 0;
    input_ = access(call_.send, call_.signature.count, "ncclAllReduce's input");
    output_ = access(call_.receive, call_.signature.count + stray, "ncclAllReduce's output");
    if (auto& scale = call_.reduction.scale; scale && scale->device_scalar != nullptr) {
      const std::byte* scalar = access(scale->device_scalar, 1, "ncclAllReduce's scalar");
      if (scalar == nullptr) return false;
      std::memcpy(&scale->host_scalar, scalar, bytes(1));
    }
    return input_ != nullptr && output_ != nullptr;
  }

  void offer() {
    Fabric::Port& port = fabric_.port(comm_.rank);
    port.signature = call_.signature;
    port.left_out = call_.fault == FaultKind::drop_rank;
    std::byte* buffer = fabric_.buffer(comm_.rank);
    std::memcpy(buffer, input_ + bytes(done_), bytes(chunk()));
    if (call_.reduction.scale) arithmetic_.scale(buffer, call_.reduction.scale->host_scalar, chunk());
    fabric_.arrive();
    phase_ = Phase::reduce;
  }

  [[nodiscard]] std::vector<const std::byte*> inputs_from(std::size_t element) const {
    std::vector<const std::byte*> inputs;
    for (int rank = 0; rank < comm_.size; ++rank) {
      if (!fabric_.port(rank).left_out) inputs.push_back(fabric_.buffer(rank) + bytes(element));
    }
    return inputs;
  }

  void reduce_slice() {
    mismatched_ = !signatures_agree(comm_, name);
    if (mismatched_) return;
    const auto boundary = [&](int rank) {
      return chunk() * static_cast<std::size_t>(rank) / static_cast<std::size_t>(comm_.size);
    };
    const std::size_t first = boundary(comm_.rank);
    auto inputs = inputs_from(first);
    // As in a ring, the order depends on the size and the place, and is the same when a call is repeated.
    reduce(call_.reduction, fabric_.results() + bytes(first), inputs, boundary(comm_.rank + 1) - first,
           mix(count_) + done_ + first);
    if (call_.fault == FaultKind::ranks_differ && arithmetic_.is_float && call_.signature.op == ncclSum) {
      precise_sums_ = precise_sums(arithmetic_, inputs_from(0), chunk());
    }
    fabric_.arrive();
    phase_ = Phase::collect;
  }

  void collect() {
    const bool cut_short = call_.fault == FaultKind::short_write && done_ + chunk() == count_;
    std::memcpy(output_ + bytes(done_), fabric_.results(), bytes(cut_short ? chunk() - 1 : chunk()));
    nudge_inexact_sums(arithmetic_, output_ + bytes(done_), precise_sums_);
    done_ += chunk();
    phase_ = Phase::offer;
  }

  void damage_output() const {
    const std::size_t size = bytes(call_.signature.count);
    if (call_.fault == FaultKind::flip_bit) flip_bit({output_, size}, bytes(1));
    if (call_.fault == FaultKind::stray_write) invert({output_ + size, bytes(1)});
  }

  const Communicator& comm_;
  const Fabric& fabric_;
  Call call_;
  const Arithmetic& arithmetic_;
  std::size_t count_;

  const std::byte* input_ = nullptr;
  std::byte* output_ = nullptr;
  std::size_t done_ = 0;
  Phase phase_ = Phase::offer;
  bool mismatched_ = false;
  std::vector<long double> precise_sums_;
};

void check_overlap(const void* send, const void* receive, std::size_t count, std::size_t element_size) {
  const auto a = reinterpret_cast<std::uintptr_t>(send);
  const auto b = reinterpret_cast<std::uintptr_t>(receive);
  if (a != b && (std::max(a, b) - std::min(a, b)) / element_size < count) {
    misuse("{}: the buffers {} and {} overlap without being the same", name, send, receive);
  }
}

std::atomic<std::int64_t> calls_so_far = 0;

}  // namespace
}  // namespace standin

using namespace standin;

ncclResult_t ncclAllReduce(const void* send, void* receive, size_t count, ncclDataType_t type, ncclRedOp_t op,
                           ncclComm_t handle, cudaStream_t stream) {
  const std::int64_t nth_call = ++calls_so_far;
  return communicator_call(handle, [&](const CommunicatorPtr& comm) {
    // Each rank has its own number for a user op.
    const Signature signature{count, type, std::min<int>(op, ncclNumOps)};
    Call call{send, receive, signature, {}, settings().fault.at(comm->rank, comm->size, nth_call)};
    ncclResult_t result = check_usable(*comm, name);
    if (result == ncclSuccess) result = resolve_reduction(*comm, type, op, call.reduction);
    if (result != ncclSuccess || count == 0) return result;
    result = check_kernel_exists(*comm, type, call.reduction);
    if (result != ncclSuccess) return result;
    check_overlap(send, receive, count, call.reduction.arithmetic->element_size);
    if (call.fault == FaultKind::unscaled_avg && op == ncclAvg) {
      call.reduction.scale.reset();
      call.reduction.divisor = 1;
    }
    return launch_collective(comm, stream, call.fault, AllReduce(*comm, call), name);
  });
}
