#include <gloo/math.h>
#include <gloo/reduce.h>

#include "collectives.hpp"
#include "scratch.hpp"

namespace dtest::gloo_backend {
namespace {

using Function = void (*)(void*, const void*, const void*, std::size_t);

template <class T>
Function own_function(Op op) {
  if (op == Op::prod) return &gloo::product<T>;
  if (op == Op::min) return &gloo::min<T>;
  if (op == Op::max) return &gloo::max<T>;
  return &gloo::sum<T>;
}

gloo::AllreduceOptions::Func function_for(Dtype dtype, Op op) {
  switch (dtype) {
    case Dtype::int8: return own_function<std::int8_t>(op);
    case Dtype::uint8: return own_function<std::uint8_t>(op);
    case Dtype::int16: return own_function<std::int16_t>(op);
    case Dtype::uint16: return own_function<std::uint16_t>(op);
    case Dtype::int32: return own_function<std::int32_t>(op);
    case Dtype::uint32: return own_function<std::uint32_t>(op);
    case Dtype::int64: return own_function<std::int64_t>(op);
    case Dtype::uint64: return own_function<std::uint64_t>(op);
    case Dtype::float32: return own_function<float>(op);
    case Dtype::float64: return own_function<double>(op);
    default:
      return [dtype, op](void* output, const void* left, const void* right, std::size_t count) {
        host_arithmetic::combine(dtype, op, left, right, output, count);
      };
  }
}

/// Gloo takes only the size of an element from T. Without an input, it reduces the output in place.
template <class T, class Options>
void set_buffers(Options& options, View input, View output) {
  if (input.data != output.data) options.setInput(static_cast<T*>(input.data), input.count);
  options.setOutput(static_cast<T*>(output.data), output.count);
}

template <class Options>
void prepare(Options& options, Op op, View input, View output) {
  if (op == Op::premulsum) {
    host_arithmetic::scale(input, output.data);
    input = output;
  }
  options.setReduceFunction(function_for(input.dtype, op));
  switch (size_of(input.dtype)) {
    case 1: return set_buffers<std::uint8_t>(options, input, output);
    case 2: return set_buffers<std::uint16_t>(options, input, output);
    case 4: return set_buffers<std::uint32_t>(options, input, output);
    default: return set_buffers<std::uint64_t>(options, input, output);
  }
}

void reduce_everywhere(const Context& context, Op op, View input, View output, Algorithm algorithm) {
  gloo::AllreduceOptions options{context};
  options.setAlgorithm(algorithm);
  prepare(options, op, input, output);
  gloo::allreduce(options);
}

void finish(const Context& context, const Operation& operation) {
  if (operation.call.op == Op::avg) host_arithmetic::divide(operation.output, context->size);
}

}  // namespace

void all_reduce(const Context& context, const Operation& operation, Algorithm algorithm) {
  reduce_everywhere(context, operation.call.op, operation.input, operation.output, algorithm);
  finish(context, operation);
}

// An all-reduce, of which each rank keeps its block. Gloo's ReduceScatterHalvingDoubling belongs to its older
// interface, which counts bytes in an int and has waits that cannot be aborted.
void reduce_scatter(const Context& context, const Operation& operation, Algorithm algorithm) {
  const Call& call = operation.call;
  Scratch scratch;
  const View all = scratch.make(call.dtype, operation.input.count);
  reduce_everywhere(context, call.op, operation.input, all, algorithm);
  copy(all.part(static_cast<std::size_t>(context->rank) * call.count, call.count), operation.output);
  finish(context, operation);
}

void reduce(const Context& context, const Operation& operation) {
  const Call& call = operation.call;
  const bool is_root = context->rank == call.root;
  // Gloo keeps partial results in every rank's output.
  Scratch scratch;
  const View output = is_root ? operation.output : scratch.make(call.dtype, call.count);
  gloo::ReduceOptions options{context};
  options.setRoot(call.root);
  prepare(options, call.op, operation.input, output);
  gloo::reduce(options);
  if (is_root) finish(context, operation);
}

}  // namespace dtest::gloo_backend
