#include "classes.hpp"

#include <gloo/allgather_ring.h>
#include <gloo/allreduce_bcube.h>
#include <gloo/allreduce_halving_doubling.h>
#include <gloo/allreduce_ring.h>
#include <gloo/allreduce_ring_chunked.h>
#include <gloo/alltoall.h>
#include <gloo/barrier_all_to_all.h>
#include <gloo/barrier_all_to_one.h>
#include <gloo/broadcast_one_to_all.h>
#include <gloo/reduce_scatter.h>

#include "arithmetic.hpp"
#include "scratch.hpp"

namespace dtest::gloo_backend {
namespace {

/// An object must outlive its last messages, which `run` does not wait for. A connection keeps their order,
/// so they have arrived once every pair of ranks has exchanged one more.
void run_to_the_end(const Context& context, gloo::Algorithm&& algorithm) {
  algorithm.run();
  std::vector<char> sent(static_cast<std::size_t>(context->size));
  std::vector<char> received(sent.size());
  gloo::AlltoallOptions options{context};
  options.setInput(sent.data(), sent.size());
  options.setOutput(received.data(), received.size());
  gloo::alltoall(options);
}

thread_local Reduction current_reduction;

/// The classes take only the size of an element from their type, so four of each serve all types.
template <class Run>
void with_elements(const Call& call, View data, Run run) {
  current_reduction = function_for(call.dtype, call.op);
  const auto run_as = [&]<class T>(T) {
    const gloo::ReductionFunction<T> function{gloo::CUSTOM, [](T* to, const T* from, std::size_t count) {
                                                current_reduction(to, to, from, count);
                                              }};
    run(static_cast<T*>(data.data), &function);
  };
  switch (size_of(call.dtype)) {
    case 1: return run_as(std::uint8_t{});
    case 2: return run_as(std::uint16_t{});
    case 4: return run_as(std::uint32_t{});
    default: return run_as(std::uint64_t{});
  }
}

/// They all reduce in place.
void take_input(const Operation& operation, View to) {
  operation.call.op == Op::premulsum ? host_arithmetic::scale(operation.input, to.data)
                                     : copy(operation.input, to);
}

template <template <class> class Class>
void all_reduce_with(const Context& context, const Operation& operation) {
  take_input(operation, operation.output);
  with_elements(
      operation.call, operation.output, [&]<class T>(T* data, const gloo::ReductionFunction<T>* function) {
        run_to_the_end(context, Class<T>{context, {data}, static_cast<int>(operation.call.count), function});
      });
  if (operation.call.op == Op::avg) host_arithmetic::divide(operation.output, context->size);
}

void all_gather_in_a_ring(const Context& context, const Operation& operation) {
  run_to_the_end(context, gloo::AllgatherRing<std::byte>{context,
                                                         {bytes_of(operation.input)},
                                                         bytes_of(operation.output),
                                                         static_cast<int>(operation.input.bytes())});
}

void broadcast_to_all(const Context& context, const Operation& operation) {
  if (context->rank == operation.call.root) copy(operation.input, operation.output);
  run_to_the_end(context,
                 gloo::BroadcastOneToAll<std::byte>{
                     context, {bytes_of(operation.output)}, operation.output.bytes(), operation.call.root});
}

template <class Class>
void barrier_with(const Context& context, const Operation& /*operation*/) {
  run_to_the_end(context, Class{context});
}

}  // namespace

const std::vector<AlgorithmClass>& algorithm_classes() {
  using enum Collective;
  static const std::vector<AlgorithmClass> all{
      {"allreduce_ring", all_reduce, all_reduce_with<gloo::AllreduceRing>},
      {"allreduce_ring_chunked", all_reduce, all_reduce_with<gloo::AllreduceRingChunked>},
      {"allreduce_halving_doubling", all_reduce, all_reduce_with<gloo::AllreduceHalvingDoubling>},
      {"allreduce_bcube", all_reduce, all_reduce_with<gloo::AllreduceBcube>},
      {"allgather_ring", all_gather, all_gather_in_a_ring},
      {"broadcast_one_to_all", broadcast, broadcast_to_all},
      {"barrier_all_to_all", barrier, barrier_with<gloo::BarrierAllToAll>},
      {"barrier_all_to_one", barrier, barrier_with<gloo::BarrierAllToOne>}};
  return all;
}

void reduce_scatter(const Context& context, const Operation& operation) {
  std::vector<int> counts(static_cast<std::size_t>(context->size), static_cast<int>(operation.call.count));
  std::ranges::transform(operation.sent, counts.begin(),
                         [](const Block& block) { return static_cast<int>(block.count); });
  Scratch scratch;
  const View all =
      operation.in_place ? operation.input : scratch.make(operation.call.dtype, operation.input.count);
  take_input(operation, all);
  with_elements(operation.call, all, [&]<class T>(T* data, const gloo::ReductionFunction<T>* function) {
    run_to_the_end(context, gloo::ReduceScatterHalvingDoubling<T>{
                                context, {data}, static_cast<int>(all.count), counts, function});
  });
  // The class leaves each rank's block at the start.
  if (operation.output.count > 0) std::memmove(operation.output.data, all.data, operation.output.bytes());
  if (operation.call.op == Op::avg) host_arithmetic::divide(operation.output, context->size);
}

}  // namespace dtest::gloo_backend
