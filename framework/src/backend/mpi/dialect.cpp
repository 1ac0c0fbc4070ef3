// The calls of transfer.cpp, as plain C.
#include "backend/dialect.hpp"

#include <array>

#include <fmt/format.h>
#include <boost/algorithm/string/case_conv.hpp>

#include "core/axes.hpp"
#include "core/calls.hpp"
#include "core/format.hpp"

namespace dtest {
namespace {

constexpr const char* narrow_op = R"(// MPI has no {0}, so it gets bytes and a function.
static void {0}_{1}_function(void *in, void *inout, int *count, MPI_Datatype *type) {{
  uint16_t *a = (uint16_t *)in, *b = (uint16_t *)inout;
  (void)type;
  for (int i = 0; i < *count; ++i) {{
    union {{ {2} value; uint16_t bits[2]; }} x = {{0}}, y = {{0}};
    x.bits[{3}] = a[i];
    y.bits[{3}] = b[i];
    y.value = {4};
    b[i] = y.bits[{3}];
  }}
}}

static MPI_Op {0}_{1}(void) {{
  static MPI_Op op = MPI_OP_NULL;
  if (op == MPI_OP_NULL) MPI_Op_create({0}_{1}_function, 1, &op);
  return op;
}})";

constexpr const char* bytes_type = R"(static MPI_Datatype bytes_type(int bytes) {
  static MPI_Datatype types[3];
  if (!types[bytes]) {
    MPI_Type_contiguous(bytes, MPI_BYTE, &types[bytes]);
    MPI_Type_commit(&types[bytes]);
  }
  return types[bytes];
})";

bool is_narrow(Dtype dtype) { return format_of(dtype).is_float && size_of(dtype) < 4; }

class MpiDialect final : public Dialect {
 public:
  explicit MpiDialect(const CallScript& script)
      : blocking_(is_blocking(script.mode)), c_types_(script.mode.ends_with("ctypes")) {
    std::uint64_t requests = 0;
    for (const ScriptStep& step : script.steps) requests += 2 * step.times;
    build = "mpicc {}";
    helpers = {{"requests", fmt::format("static MPI_Request requests[{}];\nstatic int pending;", requests)},
               {"wait_for_all",
                "static void wait_for_all(void) {\n  MPI_Waitall(pending, requests, MPI_STATUSES_IGNORE);\n  "
                "pending = 0;\n}"},
               {"bytes_type", bytes_type}};
    for (const auto& [op, formula] : {std::pair{"sum", "x.value + y.value"},
                                      {"prod", "x.value * y.value"},
                                      {"min", "x.value < y.value ? x.value : y.value"},
                                      {"max", "x.value > y.value ? x.value : y.value"}}) {
      helpers.push_back(
          {fmt::format(" float16_{}(", op), fmt::format(narrow_op, "float16", op, "_Float16", 0, formula)});
      helpers.push_back(
          {fmt::format(" bfloat16_{}(", op), fmt::format(narrow_op, "bfloat16", op, "float", 1, formula)});
    }
    end_group = "wait_for_all();";
    close = "MPI_Comm_free(&comm);";
  }

  [[nodiscard]] std::string why_not(const Call& call) const override {
    if (call.op == Op::avg || call.op == Op::premulsum)
      return "dtest scales the data itself, as MPI has no such op";
    return reduces(call.collective) && size_of(call.dtype) == 1 && is_narrow(call.dtype) ? "C has no float8"
                                                                                         : "";
  }

  [[nodiscard]] std::string open() const override { return "MPI_Comm comm;\nMPI_Comm_dup(members, &comm);"; }

  [[nodiscard]] std::string start(const CallText& text) const override {
    const auto [function, arguments] = call_of(text);
    if (blocking_ && !(text.grouped && is_pairwise(text.call.collective))) {
      return copy_at_root(text) +
             fmt::format("MPI_{}({}, comm{});", function, arguments,
                         text.call.collective == Collective::recv ? ", MPI_STATUS_IGNORE" : "");
    }
    return copy_at_root(text) + fmt::format("MPI_I{}({}, comm, &requests[pending++]);{}",
                                            boost::to_lower_copy(function), arguments,
                                            text.grouped ? "" : "\nwait_for_all();");
  }

  [[nodiscard]] std::string finish(const CallText& text) const override {
    const bool is_uneven = text.call.collective == Collective::reduce_scatter_v;
    const std::string move =
        fmt::format("memmove({0}, {1}, {2} * sizeof *{0});", text.output, text.input,
                    is_uneven ? text.tables + "_counts[rank]" : std::to_string(text.call.count));
    return (text.call.collective == Collective::reduce_scatter || is_uneven) && text.in_place ? move : "";
  }

 private:
  [[nodiscard]] std::string type_of(Dtype dtype) const {
    static constexpr std::array c_names{"SIGNED_CHAR", "UNSIGNED_CHAR", "SHORT", "UNSIGNED_SHORT",
                                        "INT",         "UNSIGNED",      "LONG",  "UNSIGNED_LONG"};
    if (is_narrow(dtype)) return fmt::format("bytes_type({})", size_of(dtype));
    const bool by_c_name = c_types_ && !format_of(dtype).is_float;
    return "MPI_" +
           (by_c_name ? c_names.at(static_cast<std::size_t>(dtype)) : boost::to_upper_copy(c_type(dtype)));
  }

  /// The function's name without "MPI_", and its arguments before the communicator.
  [[nodiscard]] std::pair<std::string, std::string> call_of(const CallText& text) const {
    const auto [collective, dtype, op, count, root] = text.call;
    const std::string& in = text.input;
    const std::string& out = text.output;
    const std::string type = type_of(dtype);
    const std::string data = fmt::format("{}, {}", count, type);
    const std::string how = is_narrow(dtype) ? fmt::format("{}_{}()", name(dtype), name(op))
                                             : "MPI_" + boost::to_upper_copy(std::string{name(op)});
    const auto unless_in_place = [&](const std::string& buffer) {
      if (!text.in_place) return buffer;
      return has_root(text.call.collective)
                 ? fmt::format("rank == {} ? MPI_IN_PLACE : {}", text.call.root, buffer)
                 : "MPI_IN_PLACE";
    };
    const std::string reduction =
        fmt::format("{}, {}, {}, {}", unless_in_place(in), text.in_place ? in : out, data, how);
    switch (collective) {
      case Collective::all_reduce: return {"Allreduce", reduction};
      case Collective::reduce_scatter: return {"Reduce_scatter_block", reduction};
      case Collective::reduce: return {"Reduce", fmt::format("{}, {}", reduction, root)};
      case Collective::broadcast: return {"Bcast", fmt::format("{}, {}, {}", out, data, root)};
      case Collective::all_gather:
        return {"Allgather", fmt::format("{0}, {2}, {1}, {2}", unless_in_place(in), out, data)};
      case Collective::all_to_all:
        return {"Alltoall", fmt::format("{0}, {2}, {1}, {2}", unless_in_place(in), out, data)};
      case Collective::scan: return {"Scan", reduction};
      case Collective::exscan: return {"Exscan", reduction};
      case Collective::all_gather_v:
        return {"Allgatherv", fmt::format("{0}, {3}_counts[rank], {2}, {1}, {3}_counts, {3}_starts, {2}",
                                          unless_in_place(in), out, type, text.tables)};
      case Collective::reduce_scatter_v:
        return {"Reduce_scatter", fmt::format("{}, {}, {}_counts, {}, {}", unless_in_place(in),
                                              text.in_place ? in : out, text.tables, type, how)};
      case Collective::all_to_all_v:
        return {"Alltoallv", fmt::format("{0}, {3}_sent[rank], {3}_sent_at[rank], {2},\n    {1}, "
                                         "{3}_received[rank], {3}_received_at[rank], {2}",
                                         in, out, type, text.tables)};
      case Collective::gather:
        return {"Gather", fmt::format("{0}, {2}, {1}, {2}, {3}", unless_in_place(in), out, data, root)};
      case Collective::scatter:
        return {"Scatter", fmt::format("{0}, {2}, {1}, {2}, {3}", in, unless_in_place(out), data, root)};
      case Collective::send: return {"Send", fmt::format("{}, {}, {}, 0", in, data, text.peer)};
      case Collective::recv: return {"Recv", fmt::format("{}, {}, {}, 0", out, data, text.peer)};
      default: throw Error(fmt::format("there is no C for MPI's {} yet", name(collective)));
    }
  }

  bool blocking_;
  bool c_types_;
};

}  // namespace

std::unique_ptr<Dialect> mpi_dialect(const CallScript& script) {
  return std::make_unique<MpiDialect>(script);
}

}  // namespace dtest
