// The collectives that only move data, which Gloo treats as bytes whatever their type.
#include <gloo/allgather.h>
#include <gloo/allgatherv.h>
#include <gloo/alltoall.h>
#include <gloo/alltoallv.h>
#include <gloo/barrier.h>
#include <gloo/broadcast.h>
#include <gloo/gather.h>
#include <gloo/scatter.h>

#include "collectives.hpp"
#include "scratch.hpp"

namespace dtest::gloo_backend {
namespace {

/// Blocks side by side in the order of the ranks, which is the one layout that Gloo's uneven calls take.
class Packed {
 public:
  Packed(Dtype dtype, const Blocks& blocks) : blocks_(blocks) {
    std::size_t total = 0;
    for (const Block& block : blocks) {
      starts_.push_back(total);
      lengths_.push_back(static_cast<std::int64_t>(block.count * size_of(dtype)));
      total += block.count;
    }
    all_ = scratch_.make(dtype, total);
  }

  [[nodiscard]] std::byte* data() const { return bytes_of(all_); }
  /// In bytes.
  [[nodiscard]] const std::vector<std::int64_t>& lengths() const { return lengths_; }

  void pack(View spread) const {
    for (std::size_t i = 0; i < blocks_.size(); ++i) copy(block_in(spread, i), own_block(i));
  }
  void unpack(View spread) const {
    for (std::size_t i = 0; i < blocks_.size(); ++i) copy(own_block(i), block_in(spread, i));
  }

 private:
  [[nodiscard]] View own_block(std::size_t i) const { return all_.part(starts_[i], blocks_[i].count); }
  [[nodiscard]] View block_in(View spread, std::size_t i) const {
    return spread.part(blocks_[i].offset, blocks_[i].count);
  }

  const Blocks& blocks_;
  std::vector<std::size_t> starts_;
  std::vector<std::int64_t> lengths_;
  Scratch scratch_;
  View all_;
};

template <class Options>
void set_input(Options& options, View input) {
  options.setInput(bytes_of(input), input.bytes());
}

template <class Options>
void set_output(Options& options, View output) {
  options.setOutput(bytes_of(output), output.bytes());
}

}  // namespace

void broadcast(const Context& context, const Operation& operation) {
  gloo::BroadcastOptions options{context};
  options.setRoot(operation.call.root);
  if (context->rank == operation.call.root && !operation.in_place) set_input(options, operation.input);
  set_output(options, operation.output);
  gloo::broadcast(options);
}

void all_gather(const Context& context, const Operation& operation) {
  gloo::AllgatherOptions options{context};
  if (!operation.in_place) set_input(options, operation.input);
  set_output(options, operation.output);
  gloo::allgather(options);
}

void all_gather_v(const Context& context, const Operation& operation) {
  const Packed received{operation.call.dtype, operation.received};
  gloo::AllgathervOptions options{context};
  if (operation.in_place) {
    received.pack(operation.output);
  } else {
    set_input(options, operation.input);
  }
  options.setOutput(received.data(), {received.lengths().begin(), received.lengths().end()});
  gloo::allgatherv(options);
  received.unpack(operation.output);
}

void all_to_all(const Context& context, const Operation& operation) {
  gloo::AlltoallOptions options{context};
  set_input(options, operation.input);
  set_output(options, operation.output);
  gloo::alltoall(options);
}

void all_to_all_v(const Context& context, const Operation& operation) {
  const Packed sent{operation.call.dtype, operation.sent};
  const Packed received{operation.call.dtype, operation.received};
  sent.pack(operation.input);
  gloo::AlltoallvOptions options{context};
  options.setInput(sent.data(), sent.lengths());
  options.setOutput(received.data(), received.lengths());
  gloo::alltoallv(options);
  received.unpack(operation.output);
}

void gather(const Context& context, const Operation& operation) {
  gloo::GatherOptions options{context};
  options.setRoot(operation.call.root);
  set_input(options, operation.input);
  if (context->rank == operation.call.root) set_output(options, operation.output);
  gloo::gather(options);
}

void scatter(const Context& context, const Operation& operation) {
  gloo::ScatterOptions options{context};
  options.setRoot(operation.call.root);
  if (context->rank == operation.call.root) {
    const std::size_t bytes = operation.output.bytes();
    std::vector<std::byte*> blocks(static_cast<std::size_t>(context->size));
    for (std::size_t i = 0; i < blocks.size(); ++i) blocks[i] = bytes_of(operation.input) + i * bytes;
    options.setInputs(blocks, bytes);
  }
  set_output(options, operation.output);
  gloo::scatter(options);
}

void barrier(const Context& context) {
  gloo::BarrierOptions options{context};
  gloo::barrier(options);
}

}  // namespace dtest::gloo_backend
