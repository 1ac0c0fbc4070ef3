#include "arithmetic.hpp"

#include <gloo/math.h>

#include <dtest/backend.hpp>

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

}  // namespace

Reduction function_for(Dtype dtype, Op op) {
  switch (dtype) {
    case Dtype::int8: return own_function<std::int8_t>(op);
    case Dtype::uint8: return own_function<std::uint8_t>(op);
    case Dtype::int16: return own_function<std::int16_t>(op);
    case Dtype::uint16: return own_function<std::uint16_t>(op);
    case Dtype::int32: return own_function<std::int32_t>(op);
    case Dtype::uint32: return own_function<std::uint32_t>(op);
    case Dtype::int64: return own_function<std::int64_t>(op);
    case Dtype::uint64: return own_function<std::uint64_t>(op);
    case Dtype::float16: return own_function<gloo::float16>(op);
    case Dtype::float32: return own_function<float>(op);
    case Dtype::float64: return own_function<double>(op);
    default:
      return [dtype, op](void* output, const void* left, const void* right, std::size_t count) {
        host_arithmetic::combine(dtype, op, left, right, output, count);
      };
  }
}

}  // namespace dtest::gloo_backend
