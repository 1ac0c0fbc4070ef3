#pragma once

#include <gloo/allreduce.h>

#include <dtest/types.hpp>

namespace dtest::gloo_backend {

using Reduction = gloo::AllreduceOptions::Func;

/// Gloo's own function, and dtest's for the types that Gloo lacks: bfloat16 and float8. avg and premulsum
/// add.
Reduction function_for(Dtype dtype, Op op);

}  // namespace dtest::gloo_backend
