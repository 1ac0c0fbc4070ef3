#include <gloo/reduce.h>

#include "arithmetic.hpp"
#include "collectives.hpp"
#include "scratch.hpp"

namespace dtest::gloo_backend {
namespace {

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

void finish(const Context& context, const Operation& operation) {
  if (operation.call.op == Op::avg) host_arithmetic::divide(operation.output, context->size);
}

}  // namespace

void all_reduce(const Context& context, const Operation& operation, Algorithm algorithm) {
  gloo::AllreduceOptions options{context};
  options.setAlgorithm(algorithm);
  prepare(options, operation.call.op, operation.input, operation.output);
  gloo::allreduce(options);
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
