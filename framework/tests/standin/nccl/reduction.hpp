#pragma once

#include <optional>
#include <span>

#include "nccl/arithmetic.hpp"
#include "nccl/communicator.hpp"

namespace standin {

/// A type and an op, broken down as NCCL does: scale each input, combine them, divide the result.
struct Reduction {
  const Arithmetic* arithmetic = nullptr;
  std::optional<PreMulSum> scale;
  Combine combine = Combine::sum;
  int divisor = 1;
};

/// Validates a call's type and op.
ncclResult_t resolve_reduction(const Communicator& comm, ncclDataType_t type, ncclRedOp_t op,
                               Reduction& reduction);

/// Refuses float8 where NCCL has no kernel for it. NCCL gets here only with a non-zero count.
ncclResult_t check_kernel_exists(const Communicator& comm, ncclDataType_t type, const Reduction& reduction);

/// Combines already scaled inputs and divides. `order` seeds their order and the choice of chain or tree.
void reduce(const Reduction& reduction, std::byte* out, std::span<const std::byte*> inputs, std::size_t count,
            std::uint64_t order);

}  // namespace standin
