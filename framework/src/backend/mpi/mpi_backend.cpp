// MPI on host memory, through MPI's own types and ops wherever it has them.
#include <array>
#include <climits>
#include <map>
#include <optional>

#include "backend/mpi/arithmetic.hpp"
#include "backend/mpi/library.hpp"
#include "core/errors.hpp"
#include "core/format.hpp"
#include "core/poll.hpp"

namespace dtest {
namespace {

/// The two forms run different code in the library, and so do the two names of each integer type.
struct Mode {
  const char* name;
  bool blocking;
  bool c_types;
};

constexpr auto all_modes = std::to_array<Mode>({{"blocking", true, false},
                                                {"nonblocking", false, false},
                                                {"blocking-ctypes", true, true},
                                                {"nonblocking-ctypes", false, true}});

struct Reduction {
  MPI_Datatype type;
  MPI_Op op;
};

MPI_Datatype predefined_type(Dtype dtype, bool c_types) {
  static_assert(sizeof(long) == 8);
  switch (dtype) {
    case Dtype::int8: return c_types ? MPI_SIGNED_CHAR : MPI_INT8_T;
    case Dtype::uint8: return c_types ? MPI_UNSIGNED_CHAR : MPI_UINT8_T;
    case Dtype::int16: return c_types ? MPI_SHORT : MPI_INT16_T;
    case Dtype::uint16: return c_types ? MPI_UNSIGNED_SHORT : MPI_UINT16_T;
    case Dtype::int32: return c_types ? MPI_INT : MPI_INT32_T;
    case Dtype::uint32: return c_types ? MPI_UNSIGNED : MPI_UINT32_T;
    case Dtype::int64: return c_types ? MPI_LONG : MPI_INT64_T;
    case Dtype::uint64: return c_types ? MPI_UNSIGNED_LONG : MPI_UINT64_T;
    case Dtype::float32: return MPI_FLOAT;
    case Dtype::float64: return MPI_DOUBLE;
    default: return MPI_DATATYPE_NULL;
  }
}

MPI_Op predefined_op(Op op) {
  if (op == Op::prod) return MPI_PROD;
  if (op == Op::min) return MPI_MIN;
  return op == Op::max ? MPI_MAX : MPI_SUM;
}

template <Dtype Type, Op Operation>
void user_function(void* in, void* inout, int* count, MPI_Datatype* /*type*/) {
  mpi::combine_narrow(Type, Operation, in, inout, static_cast<std::size_t>(*count));
}

template <Dtype Type>
MPI_User_function* user_function_for(Op op) {
  if (op == Op::prod) return user_function<Type, Op::prod>;
  if (op == Op::min) return user_function<Type, Op::min>;
  return op == Op::max ? user_function<Type, Op::max> : user_function<Type, Op::sum>;
}

/// Derived types and user ops for the floats that MPI lacks. MPI_Finalize frees them, as an abandoned
/// call may use them until then.
class NarrowFloats {
 public:
  Reduction reduction(Dtype dtype, Op op) {
    if (const auto found = made_.find({dtype, op}); found != made_.end()) return found->second;
    Reduction made{};
    check_mpi(MPI_Type_contiguous(static_cast<int>(size_of(dtype)), MPI_BYTE, &made.type),
              "MPI_Type_contiguous");
    check_mpi(MPI_Type_commit(&made.type), "MPI_Type_commit");
    check_mpi(MPI_Op_create(function(dtype, op), 1, &made.op), "MPI_Op_create");
    return made_[{dtype, op}] = made;
  }

 private:
  static MPI_User_function* function(Dtype dtype, Op op) {
    if (dtype == Dtype::float16) return user_function_for<Dtype::float16>(op);
    if (dtype == Dtype::bfloat16) return user_function_for<Dtype::bfloat16>(op);
    return dtype == Dtype::float8_e4m3 ? user_function_for<Dtype::float8_e4m3>(op)
                                       : user_function_for<Dtype::float8_e5m2>(op);
  }

  std::map<std::pair<Dtype, Op>, Reduction> made_;
};

/// Only `close` frees the MPI communicator: freeing one with an abandoned call crashes Open MPI.
class MpiCommunicator final : public Communicator {
 public:
  MpiCommunicator(MPI_Comm group, Mode mode, Runtime& runtime, NarrowFloats& narrow)
      : mode_(mode), runtime_(runtime), narrow_(narrow) {
    check_mpi(MPI_Comm_dup(group, &comm_), "MPI_Comm_dup");
    check_mpi(MPI_Comm_set_errhandler(comm_, MPI_ERRORS_RETURN), "MPI_Comm_set_errhandler");
    check_mpi(MPI_Comm_size(comm_, &size_), "MPI_Comm_size");
  }

  void all_reduce(View input, View output, Op op, const ShouldStop& should_stop) override {
    const void* send = input.data == output.data ? MPI_IN_PLACE : input.data;
    Memory scaled;
    if (op == Op::premulsum && send == MPI_IN_PLACE) {
      mpi::scale(input, input.data);
    } else if (op == Op::premulsum) {
      scaled = runtime_.allocate(input.bytes());
      mpi::scale(input, scaled.data());
      send = scaled.data();
    }
    try {
      reduce(send, output, op, should_stop);
    } catch (...) {
      sound_ = false;
      runtime_.retire_memory_in_use();
      throw;
    }
    if (op == Op::avg) mpi::divide(output, size_);
  }

  [[nodiscard]] bool recover() override { return sound_; }

  void close() override { check_mpi(MPI_Comm_free(&comm_), "MPI_Comm_free"); }

 private:
  void reduce(const void* send, View output, Op op, const ShouldStop& should_stop) {
    Reduction how{predefined_type(output.dtype, mode_.c_types), predefined_op(op)};
    if (how.type == MPI_DATATYPE_NULL) how = narrow_.reduction(output.dtype, op);
    const auto count = static_cast<int>(output.count);
    if (mode_.blocking) {
      return check_mpi(MPI_Allreduce(send, output.data, count, how.type, how.op, comm_), "MPI_Allreduce");
    }
    MPI_Request request = MPI_REQUEST_NULL;
    check_mpi(MPI_Iallreduce(send, output.data, count, how.type, how.op, comm_, &request), "MPI_Iallreduce");
    poll_busily([&] {
      int done = 0;
      check_mpi(MPI_Test(&request, &done, MPI_STATUS_IGNORE), "MPI_Test");
      if (done == 0 && should_stop()) throw Cancelled{};
      return done != 0;
    });
  }

  Mode mode_;
  Runtime& runtime_;
  NarrowFloats& narrow_;
  MPI_Comm comm_ = MPI_COMM_NULL;
  int size_ = 0;
  bool sound_ = true;
};

class MpiBackend final : public Backend {
 public:
  explicit MpiBackend(Runtime& runtime) : runtime_(runtime) {}

  [[nodiscard]] Library library() const override { return mpi_library(); }

  [[nodiscard]] std::vector<std::string> modes() const override {
    std::vector<std::string> names;
    names.reserve(all_modes.size());
    for (const Mode& mode : all_modes) names.emplace_back(mode.name);
    return names;
  }

  [[nodiscard]] std::optional<std::string> why_unsupported(const AllReduce& call) const override {
    if (call.count > INT_MAX) return "MPI_Allreduce takes fewer than 2^31 elements";
    return std::nullopt;
  }

  [[nodiscard]] Semantics semantics(const AllReduce& /*call*/, int /*ranks*/) const override { return {}; }

  [[nodiscard]] std::unique_ptr<Communicator> connect(MPI_Comm group, std::size_t mode) override {
    return std::make_unique<MpiCommunicator>(group, all_modes.at(mode), runtime_, narrow_);
  }

 private:
  Runtime& runtime_;
  NarrowFloats narrow_;
};

}  // namespace

BackendKit mpi_kit() {
  return {"mpi", make_host_runtime,
          [](Runtime& runtime, const BackendSetup&) { return std::make_unique<MpiBackend>(runtime); }};
}

}  // namespace dtest
