// The calls of the folder gloo, as C++. Writing them needs no Gloo, so this file is in every build.
#include "backend/dialect.hpp"

#include <fmt/format.h>

#include "core/calls.hpp"
#include "core/format.hpp"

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

class GlooDialect final : public Dialect {
 public:
  explicit GlooDialect(const CallScript& script) : algorithm_(script.algorithm) {
    build = "mpicxx {} -lgloo";
    for (const char* header : {"allgather", "allreduce", "alltoall", "broadcast", "gather", "math", "reduce",
                               "rendezvous/context", "scatter", "transport/tcp/device"})
      includes += fmt::format("#include <gloo/{}.h>\n", header);
    helpers = {
        {"Store store", gloo_store},
        {"messages",
         "static std::vector<std::pair<std::unique_ptr<gloo::transport::UnboundBuffer>, bool>> messages;"},
        {"wait_for_all",
         "static void wait_for_all() {\n  for (auto &[buffer, is_sent] : messages) is_sent ? "
         "buffer->waitSend() : buffer->waitRecv();\n  messages.clear();\n}"}};
    end_group = "wait_for_all();";
    close = "MPI_Barrier(members);";
  }

  [[nodiscard]] std::string why_not(const Call& call) const override {
    const bool is_narrow = format_of(call.dtype).is_float && size_of(call.dtype) < 4;
    const bool is_dtests =
        call.op == Op::avg || call.op == Op::premulsum || (reduces(call.collective) && is_narrow) ||
        call.collective == Collective::reduce_scatter || call.collective == Collective::all_to_all_v ||
        (is_pairwise(call.collective) && call.root == 0);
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
          op == Op::prod ? "product" : name(op), c_type(dtype));
    }
    if (collective == Collective::all_reduce && algorithm_ == "bcube")
      body += "  options.setAlgorithm(gloo::AllreduceOptions::BCUBE);\n";
    std::string function{name(collective)};
    std::erase(function, '_');
    return fmt::format("{{\n  gloo::{}{}Options options{{comm}};\n{}  gloo::{}(options);\n}}",
                       static_cast<char>(std::toupper(function.front())), function.substr(1), body, function);
  }

 private:
  std::string algorithm_;
};

}  // namespace

std::unique_ptr<Dialect> gloo_dialect(const CallScript& script) {
  return std::make_unique<GlooDialect>(script);
}

}  // namespace dtest
