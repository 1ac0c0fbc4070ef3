#pragma once

#include <ucc/api/ucc.h>

#include <dtest/backend.hpp>

namespace dtest::ucc_backend {

/// An operation as UCC takes it. It must not move, as UCC points into it.
class Arguments {
 public:
  Arguments(const Operation& operation, int rank);
  Arguments(const Arguments&) = delete;
  Arguments& operator=(const Arguments&) = delete;

  ucc_coll_args_t native{};

 private:
  // Counts and then offsets. UCC reads 32 bits unless it is told otherwise, and `hybrid` takes no others.
  std::vector<std::uint32_t> sent_;
  std::vector<std::uint32_t> received_;
};

}  // namespace dtest::ucc_backend
