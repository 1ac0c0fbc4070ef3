// The arithmetic that MPI lacks: floats of 8 and 16 bits, scaling and dividing.
#pragma once

#include <dtest/types.hpp>

namespace dtest::mpi {

/// inout[i] = in[i] op inout[i], rounded once, for a float of 8 or 16 bits and sum, prod, min or max.
void combine_narrow(Dtype dtype, Op op, const void* in, void* inout, std::size_t count);

/// Writes `input` times its scalar to `output`, which may be the input's own memory.
void scale(View input, void* output);

/// Integers round toward zero.
void divide(View data, int divisor);

}  // namespace dtest::mpi
