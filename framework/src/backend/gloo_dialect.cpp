// The calls of the folder gloo, as C++. Writing them needs no Gloo, so this file is in every build.
#include "backend/dialect.hpp"

#include <fmt/format.h>

#include "core/calls.hpp"
#include "core/format.hpp"
#include "util/text.hpp"

namespace dtest {
namespace {

constexpr const char* gloo_store = R"(// Gloo's ranks meet through MPI.
struct Store : gloo::rendezvous::Store {
  MPI_Comm members;
  std::vector<char> all;
  size_t each = 0;

  explicit Store(MPI_Comm comm) : members(comm) {}
  void set(const std::string &key, const std::vector<char> &own) override {
    each = own.size();
    std::vector<char> values(each * ranks);
    if (key.find("rank_") == 0) return;
    MPI_Allgather(own.data(), each, MPI_BYTE, values.data(), each, MPI_BYTE, members);
    all = values;
  }
  std::vector<char> get(const std::string &key) override {
    if (key.find("rank_") == 0) return {};
    return {all.begin() + std::stoi(key) * each, all.begin() + (std::stoi(key) + 1) * each};
  }
  void wait(const std::vector<std::string> &) override {}
};)";

constexpr const char* gloo_opening = R"(gloo::transport::tcp::attr where;
if (getenv("GLOO_SOCKET_IFNAME")) where.iface = getenv("GLOO_SOCKET_IFNAME");
auto device = gloo::transport::tcp::CreateDevice(where);
auto comm = std::make_shared<gloo::rendezvous::Context>(rank, ranks);
Store store{members};
comm->connectFullMesh(store, device);)";

constexpr const char* gloo_class_runner =
    R"(// An object must outlive its last messages. They have arrived once every pair of ranks has exchanged one more.
static void run_class(const std::shared_ptr<gloo::Context> &comm, gloo::Algorithm &&algorithm) {
  algorithm.run();
  char sent[ranks] = {}, received[ranks];
  gloo::AlltoallOptions options{comm};
  options.setInput(sent, ranks);
  options.setOutput(received, ranks);
  gloo::alltoall(options);
})";

std::string gloo_type(Dtype dtype) { return dtype == Dtype::float16 ? "gloo::float16" : c_type(dtype); }
std::string_view gloo_op(Op op) { return op == Op::prod ? "product" : name(op); }

class GlooDialect final : public Dialect {
 public:
  explicit GlooDialect(const CallScript& script) : algorithm_(script.algorithm) {
    build = "mpicxx {} -lgloo";
    for (const char* header : {"allgather", "allreduce", "alltoall", "broadcast", "gather", "math", "reduce",
                               "reduce_scatter", "rendezvous/context", "scatter", "transport/tcp/device"})
      includes += fmt::format("#include <gloo/{}.h>\n", header);
    if (has_class()) includes += fmt::format("#include <gloo/{}.h>\n", algorithm_);
    helpers = {
        {"Store store", gloo_store},
        {"run_class(", gloo_class_runner},
        {"messages",
         "static std::vector<std::pair<std::unique_ptr<gloo::transport::UnboundBuffer>, bool>> messages;"},
        {"wait_for_all",
         "static void wait_for_all() {\n  for (auto &[buffer, is_sent] : messages) is_sent ? "
         "buffer->waitSend() : buffer->waitRecv();\n  messages.clear();\n}"}};
    end_group = "wait_for_all();";
    close = "MPI_Barrier(members);";
  }

  [[nodiscard]] std::string why_not(const Call& call) const override {
    const bool is_lacking =
        format_of(call.dtype).is_float && size_of(call.dtype) < 4 && call.dtype != Dtype::float16;
    const bool is_dtests =
        call.op == Op::avg || call.op == Op::premulsum || (reduces(call.collective) && is_lacking) ||
        call.collective == Collective::all_gather_v || call.collective == Collective::all_to_all_v ||
        is_scan(call.collective) || (call.collective == Collective::send_recv && call.root == 0);
    return is_dtests ? "dtest does a part of that call itself on Gloo" : "";
  }

  [[nodiscard]] std::string open() const override { return gloo_opening; }

  [[nodiscard]] std::string start(const CallText& text) const override {
    const auto [collective, dtype, op, count, root] = text.call;
    if (is_pairwise(collective)) {
      const bool sends = collective == Collective::send;
      return fmt::format(
          "messages.emplace_back(comm->createUnboundBuffer({}, {}), {});\nmessages.back().first->{}({}, "
          "0);{}",
          sends ? text.input : text.output, count * size_of(dtype), sends, name(collective), text.peer,
          text.grouped ? "" : "\nwait_for_all();");
    }
    if (has_class() || (reduces(collective) && input_has_blocks(collective))) return start_class(text);
    const auto elements = [&](bool has_blocks) {
      return fmt::format("{}{}ul", has_blocks ? "ranks * " : "", text.call.count);
    };
    const std::string at_root = fmt::format("if (rank == {}) ", root);
    std::string body = has_root(collective) ? fmt::format("  options.setRoot({});\n", root) : "";
    if (collective == Collective::scatter) {
      body += fmt::format(
          "  std::vector<decltype(+{0})> blocks;\n  for (size_t i = 0; i < ranks; ++i) blocks.push_back({0} "
          "+ i * {1});\n  {2}options.setInputs(blocks, {1});\n",
          text.input, count, at_root);
    } else if (!text.in_place || collective == Collective::gather) {
      body += fmt::format("  {}options.setInput({}, {});\n", only_root_sends(collective) ? at_root : "",
                          text.input, elements(input_has_blocks(collective)));
    }
    body += fmt::format("  {}options.setOutput({}, {});\n", collective == Collective::gather ? at_root : "",
                        text.output, elements(output_has_blocks(collective)));
    if (reduces(collective)) {
      body += fmt::format(
          "  options.setReduceFunction([](void *c, const void *a, const void *b, size_t n) {{ "
          "gloo::{}<{}>(c, a, b, n); }});\n",
          gloo_op(op), gloo_type(dtype));
    }
    if (collective == Collective::all_reduce && algorithm_ == "bcube")
      body += "  options.setAlgorithm(gloo::AllreduceOptions::BCUBE);\n";
    std::string function{name(collective)};
    std::erase(function, '_');
    return fmt::format("{{\n  gloo::{}{}Options options{{comm}};\n{}  gloo::{}(options);\n}}",
                       static_cast<char>(std::toupper(function.front())), function.substr(1), body, function);
  }

 private:
  [[nodiscard]] bool has_class() const { return algorithm_.find('_') != std::string::npos; }

  [[nodiscard]] std::string start_class(const CallText& text) const {
    const auto [collective, dtype, op, count, root] = text.call;
    const std::string type = gloo_type(dtype);
    const std::string function = fmt::format("gloo::ReductionFunction<{}>::{}", type, gloo_op(op));
    const std::string copy =
        fmt::format("memmove({0}, {1}, {2} * sizeof *{0});\n", text.output, text.input, count);
    std::string class_name;
    for (const std::string_view word : split(
             input_has_blocks(collective) ? "reduce_scatter_halving_doubling" : std::string_view{algorithm_},
             '_'))
      class_name += static_cast<char>(std::toupper(word.front())) + std::string{word.substr(1)};
    const auto run = [&](const std::string& arguments) {
      return fmt::format("run_class(comm, gloo::{}<{}>(comm, {}));", class_name, type, arguments);
    };
    const std::string output = fmt::format("({} *){}", type, text.output);
    if (collective == Collective::all_reduce)
      return copy + run(fmt::format("{{{}}}, {}, {}", output, count, function));
    if (collective == Collective::broadcast)
      return copy_at_root(text) + run(fmt::format("{{{}}}, {}, {}", output, count, root));
    if (collective == Collective::all_gather)
      return run(fmt::format("{{({} *){}}}, {}, {}", type, text.input, output, count));
    return fmt::format(
        "{{\n  std::vector<int> counts({0});\n  int total = 0;\n  for (int each : counts) total += each;\n"
        "  auto *all = ({1} *)memcpy(new_buffer(total * sizeof({1}), 0), {2}, total * sizeof({1}));\n  {3}\n"
        "  memcpy({4}, all, counts[rank] * sizeof *all);\n}}",
        has_shares(collective) ? fmt::format("{0}_counts, {0}_counts + ranks", text.tables)
                               : fmt::format("ranks, {}", count),
        type, text.input, run("{all}, total, counts, " + function), text.output);
  }

  std::string algorithm_;
};

}  // namespace

std::unique_ptr<Dialect> gloo_dialect(const CallScript& script) {
  return std::make_unique<GlooDialect>(script);
}

}  // namespace dtest
