// The calls of nccl_calls.cpp, as C++.
#include "backend/dialect.hpp"

#include <fmt/format.h>

#include "core/axes.hpp"
#include "core/calls.hpp"

namespace dtest {
namespace {

constexpr const char* checking_macros = R"(static ncclComm_t comm;
static cudaStream_t stream;

static void fail(const char *error, int line) {
  fprintf(stderr, "line %d: %s\n", line, error);
  MPI_Abort(MPI_COMM_WORLD, 2);
}

#define CUDA(call) do { cudaError_t e = call; if (e != cudaSuccess) fail(cudaGetErrorString(e), __LINE__); } while (0)
#define NCCL(call) do { ncclResult_t e = call; \
    while (e == ncclInProgress) ncclCommGetAsyncError(comm, &e); \
    if (e != ncclSuccess) fail(ncclGetErrorString(e), __LINE__); } while (0))";

constexpr const char* device_copies = R"(// It is aligned as the host's buffer is, and has its margins.
static void *device_buffer(void *host, size_t bytes) {
  char *block;
  CUDA(cudaMalloc((void **)&block, bytes + 768));
  return block + 256 + (uintptr_t)host % 256;
}

static void to_device(void *device, void *host, size_t bytes) {
  CUDA(cudaMemcpy((char *)device - 256, (char *)host - 256, bytes + 512, cudaMemcpyHostToDevice));
  CUDA(cudaDeviceSynchronize());
}

static void from_device(void *host, void *device, size_t bytes) {
  CUDA(cudaMemcpy((char *)host - 256, (char *)device - 256, bytes + 512, cudaMemcpyDeviceToHost));
})";

constexpr const char* nccl_opening = R"(int devices;
CUDA(cudaGetDeviceCount(&devices));
CUDA(cudaSetDevice(local_rank % devices));
CUDA(cudaStreamCreate(&stream));
ncclUniqueId id;
if (rank == 0) NCCL(ncclGetUniqueId(&id));
MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, members);
{}ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
config.blocking = {:d};
NCCL(ncclCommInitRankConfig(&comm, ranks, id, rank, &config));)";

std::string capitalised(std::string_view word) {
  return static_cast<char>(std::toupper(word.front())) + std::string{word.substr(1)};
}

class NcclDialect final : public Dialect {
 public:
  explicit NcclDialect(const CallScript& script) : blocking_(is_blocking(script.mode)) {
    for (const auto& [variable, value] :
         {std::pair{"NCCL_ALGO", script.algorithm}, {"NCCL_PROTO", script.protocol}})
      forcing_ += value.empty() ? "" : fmt::format("setenv(\"{}\", \"{}\", 1);\n", variable, value);
    has_device = true;
    build = "mpicxx {} -I$CUDA_HOME/include -L$CUDA_HOME/lib64 -lnccl -lcudart";
    includes = "#include <cuda_runtime.h>\n#include <nccl.h>\n";
    helpers = {{"NCCL(", checking_macros}, {"to_device", device_copies}};
    begin_group = "NCCL(ncclGroupStart());";
    end_group = "NCCL(ncclGroupEnd());";
    wait = "CUDA(cudaStreamSynchronize(stream));";
    close = "NCCL(ncclCommFinalize(comm));\nncclCommDestroy(comm);";
  }

  [[nodiscard]] std::string why_not(const Call& call) const override {
    if (extension_of(call.collective)) return "NCCL has no such call";
    return call.op == Op::premulsum ? "it needs premulsum" : "";
  }

  [[nodiscard]] std::string open() const override { return fmt::format(nccl_opening, forcing_, blocking_); }

  [[nodiscard]] std::string start(const CallText& text) const override {
    const auto [collective, dtype, op, count, root] = text.call;
    const std::string buffers = fmt::format("{}, {}, {}, {}", text.input, text.output, count, type_of(dtype));
    const std::string reduction = fmt::format("{}, nccl{}", buffers, capitalised(name(op)));
    switch (collective) {
      case Collective::all_reduce: return checked("AllReduce", reduction);
      case Collective::reduce_scatter: return checked("ReduceScatter", reduction);
      case Collective::reduce: return checked("Reduce", fmt::format("{}, {}", reduction, root));
      case Collective::broadcast: return checked("Broadcast", fmt::format("{}, {}", buffers, root));
      case Collective::all_gather: return checked("AllGather", buffers);
      case Collective::send:
        return checked("Send", fmt::format("{}, {}, {}, {}", text.input, count, type_of(dtype), text.peer));
      case Collective::recv:
        return checked("Recv", fmt::format("{}, {}, {}, {}", text.output, count, type_of(dtype), text.peer));
      default: return in_pairs(text, buffers);
    }
  }

 private:
  static std::string type_of(Dtype dtype) {
    std::string text = "nccl" + capitalised(name(dtype));
    std::erase(text, '_');
    return text;
  }

  static std::string checked(const char* function, const std::string& arguments) {
    return fmt::format("NCCL(nccl{}({}, comm, stream));", function, arguments);
  }

  [[nodiscard]] std::string in_pairs(const CallText& text, const std::string& buffers) const {
    const auto [collective, dtype, op, count, root] = text.call;
    const bool uneven = collective == Collective::all_to_all_v;
    const auto half = [&](const char* function, const std::string& buffer, const char* table, bool has_blocks,
                          bool at_root, bool to_root) {
      const std::string block =
          uneven       ? fmt::format(" + {0}_{1}_at[rank][peer], {0}_{1}[rank][peer]", text.tables, table)
          : has_blocks ? fmt::format(" + peer * {0}ul, {0}", text.call.count)
                       : fmt::format(", {}", text.call.count);
      return fmt::format(
          "  {}{}\n",
          at_root || to_root ? fmt::format("if ({} == {}) ", at_root ? "rank" : "peer", text.call.root) : "",
          checked(function, fmt::format("{}{}, {}, peer", buffer, block, type_of(text.call.dtype))));
    };
    const bool scatters = only_root_sends(collective);
    const bool gathers = only_root_receives(collective);
    std::string loop = fmt::format(
        "{}\nfor (int peer = 0; peer < ranks; ++peer) {{\n{}{}{}}}\n{}", begin_group,
        text.in_place ? "  if (peer == rank) continue;\n" : "",
        half("Send", text.input, "sent", input_has_blocks(collective), scatters, gathers),
        half("Recv", text.output, "received", output_has_blocks(collective), gathers, scatters), end_group);
    if (uneven) return loop;
    const std::string direct =
        has_root(collective) ? checked(gathers ? "Gather" : "Scatter", fmt::format("{}, {}", buffers, root))
                             : checked("AlltoAll", buffers);
    return fmt::format("#if NCCL_VERSION_CODE >= 22803\n{}\n#else\n{}\n#endif", direct, loop);
  }

  bool blocking_;
  std::string forcing_;
};

}  // namespace

std::unique_ptr<Dialect> nccl_dialect(const CallScript& script) {
  return std::make_unique<NcclDialect>(script);
}

}  // namespace dtest
