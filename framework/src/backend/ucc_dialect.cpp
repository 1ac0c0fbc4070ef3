// The calls of the folder ucc, as C++. Writing them needs no UCC, so this file is in every build.
#include "backend/dialect.hpp"

#include <fmt/format.h>
#include <boost/algorithm/string/case_conv.hpp>

#include "core/calls.hpp"

namespace dtest {
namespace {

constexpr const char* ucc_team =
    R"(#define CHECK(call) if ((call) < 0) fprintf(stderr, "%s fails\n", #call), _exit(1 + !is_set_up)

static ucc_context_h context;
static std::vector<ucc_coll_req_h> requests;

// UCC's ranks meet through MPI.
static ucc_team_h make_team(MPI_Comm members) {
  static MPI_Comm comm = members;
  ucc_oob_coll_t oob = {
      [](void *own, void *all, size_t bytes, void *, void **request) {
        *request = new MPI_Request;
        MPI_Iallgather(own, bytes, MPI_BYTE, all, bytes, MPI_BYTE, comm, (MPI_Request *)*request);
        return UCC_OK;
      },
      [](void *request) {
        int done;
        MPI_Test((MPI_Request *)request, &done, MPI_STATUS_IGNORE);
        return done ? UCC_OK : UCC_INPROGRESS;
      },
      [](void *) { return UCC_OK; }, nullptr, ranks, (uint32_t)rank};
  ucc_lib_config_h lib_config;
  ucc_lib_params_t lib_params = {UCC_LIB_PARAM_FIELD_THREAD_MODE, UCC_THREAD_SINGLE};
  ucc_lib_h lib;
  CHECK(ucc_lib_config_read(nullptr, nullptr, &lib_config));
  CHECK(ucc_init(&lib_params, lib_config, &lib));
  ucc_context_config_h config;
  ucc_context_params_t context_params = {UCC_CONTEXT_PARAM_FIELD_OOB};
  context_params.oob = oob;
  CHECK(ucc_context_config_read(lib, nullptr, &config));
  CHECK(ucc_context_create(lib, &context_params, config, &context));
  ucc_team_params_t params = {UCC_TEAM_PARAM_FIELD_EP | UCC_TEAM_PARAM_FIELD_EP_RANGE | UCC_TEAM_PARAM_FIELD_OOB};
  params.ep = rank;
  params.ep_range = UCC_COLLECTIVE_EP_RANGE_CONTIG;
  params.oob = oob;
  ucc_team_h team;
  CHECK(ucc_team_create_post(&context, 1, &params, &team));
  while (ucc_team_create_test(team) == UCC_INPROGRESS) ucc_context_progress(context);
  CHECK(ucc_team_create_test(team));
  return team;
}

static void post(ucc_team_h team, ucc_coll_args_t args) {
  requests.emplace_back();
  CHECK(ucc_collective_init(&args, &requests.back(), team));
  CHECK(ucc_collective_post(requests.back()));
}

static void wait_for_all() {
  for (ucc_coll_req_h request : requests) {
    while (ucc_collective_test(request) > 0) ucc_context_progress(context), sched_yield();
    CHECK(ucc_collective_test(request));
    CHECK(ucc_collective_finalize(request));
  }
  requests.clear();
})";

class UccDialect final : public Dialect {
 public:
  UccDialect() {
    build = "mpicxx {} -lucc";
    includes = "#include <sched.h>\n#include <ucc/api/ucc.h>\n#include <unistd.h>\n#include <vector>\n";
    helpers = {{"make_team(", ucc_team}};
    end_group = "wait_for_all();";
    close = "MPI_Barrier(members);";
  }

  [[nodiscard]] std::string why_not(const Call& call) const override {
    const bool is_lacking = is_pairwise(call.collective) || is_scan(call.collective) ||
                            call.collective == Collective::scatter ||
                            (call.dtype == Dtype::float16 && reduces(call.collective));
    return is_lacking ? "UCC has no such call" : "";
  }

  [[nodiscard]] std::string open() const override { return "ucc_team_h comm = make_team(members);"; }

  [[nodiscard]] std::string start(const CallText& text) const override {
    const auto [collective, dtype, op, count, root] = text.call;
    const std::string type = "UCC_DT_" + boost::to_upper_copy(std::string{name(dtype)});
    const auto whole = [&](const std::string& buffer, bool has_blocks) {
      const std::string& tables = text.tables;
      const std::string elements =
          !has_shares(text.call.collective)
              ? fmt::format("{}{}ul", has_blocks ? "ranks * " : "", text.call.count)
          : has_blocks ? fmt::format("(size_t)({0}_starts[ranks - 1] + {0}_counts[ranks - 1])", tables)
                       : fmt::format("(size_t){}_counts[rank]", tables);
      return fmt::format("info = {{{}, {}, {}, UCC_MEMORY_TYPE_HOST}}", buffer, elements, type);
    };
    const auto in_blocks = [&](const std::string& buffer, const char* counts, const char* starts) {
      return fmt::format(
          "info_v = {{{0}, (ucc_count_t *){1}{2}, (ucc_aint_t *){1}{3}, {4}, UCC_MEMORY_TYPE_HOST}}", buffer,
          text.tables, counts, starts, type);
    };
    const bool takes_input = text.in_place && reduces(collective);
    const std::string& output = takes_input ? text.input : text.output;
    std::string source =
        whole(collective == Collective::broadcast ? output : text.input, input_has_blocks(collective));
    std::string target =
        whole(output, takes_input ? input_has_blocks(collective) : output_has_blocks(collective));
    if (has_shares(collective)) target = in_blocks(output, "_counts", "_starts");
    if (collective == Collective::all_to_all_v) {
      source = in_blocks(text.input, "_sent[rank]", "_sent_at[rank]");
      target = in_blocks(output, "_received[rank]", "_received_at[rank]");
    }
    std::string function = collective == Collective::broadcast ? "bcast" : std::string{name(collective)};
    if (!function.starts_with("reduce")) std::erase(function, '_');
    if (collective == Collective::reduce_scatter_v) function = "reduce_scatterv";
    std::string rest = reduces(collective) ? fmt::format("  args.op = UCC_OP_{};\n",
                                                         boost::to_upper_copy(std::string{name(op)}))
                                           : "";
    if (has_root(collective)) rest += fmt::format("  args.root = {};\n", root);
    if (text.in_place && collective != Collective::broadcast)
      rest += fmt::format("  {}args.flags = UCC_COLL_ARGS_FLAG_IN_PLACE;\n",
                          has_root(collective) ? fmt::format("if (rank == {}) ", root) : "");
    return copy_at_root(text) + fmt::format(
                                    "{{\n  ucc_coll_args_t args = {{UCC_COLL_ARGS_FIELD_FLAGS, "
                                    "UCC_COLL_TYPE_{}}};\n  args.src.{};\n  "
                                    "args.dst.{};\n{}  post(comm, args);\n}}{}",
                                    boost::to_upper_copy(function), source, target, rest,
                                    text.grouped ? "" : "\nwait_for_all();");
  }
};

}  // namespace

std::unique_ptr<Dialect> ucc_dialect() { return std::make_unique<UccDialect>(); }

}  // namespace dtest
