#pragma once

#include <map>

#include <dtest/backend.hpp>

namespace dtest::mpi {

struct Typing {
  MPI_Datatype type;
  MPI_Op op;
};

/// MPI's own types and ops wherever it has them, and derived types and user ops for the floats that it lacks.
/// MPI_Finalize frees those, as an abandoned call may use them until then.
class Types {
 public:
  /// `c_types` chooses MPI_INT over MPI_INT32_T, which runs different code in the library.
  Typing of(Dtype dtype, Op op, bool c_types);

 private:
  std::map<std::pair<Dtype, Op>, Typing> made_;
};

}  // namespace dtest::mpi
