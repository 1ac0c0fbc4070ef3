// UCC on host memory. This folder uses dtest's public headers alone.
#include <fmt/format.h>

#include <cstdlib>
#include <cstring>
#include <list>

#include "arguments.hpp"
#include "team.hpp"

namespace dtest::ucc_backend {
namespace {

struct Request {
  Request(const Operation& operation, int rank) : arguments(operation, rank) {}

  Arguments arguments;
  ucc_coll_req_h handle = nullptr;
};

/// What UCC points into.
struct Connection {
  Team team;
  std::list<Request> requests = {};
};

class UccCommunicator final : public Communicator {
 public:
  UccCommunicator(MPI_Comm members, const CommSetup& setup, int version)
      : connection_(new Connection{{members, setup.algorithm, version}}),
        algorithm_(setup.algorithm),
        version_(version) {}
  ~UccCommunicator() override { static_cast<void>(connection_.release()); }  // It is gone after `close`.

  [[nodiscard]] int rank() const override { return connection_->team.rank; }
  [[nodiscard]] int size() const override { return connection_->team.shape.ranks; }

  [[nodiscard]] std::optional<std::string> why_unable(const Call& call, bool in_place,
                                                      const Blocks& shares) const override {
    const auto need = unmet_need(algorithm_, call, in_place, shares, connection_->team.shape);
    return need ? std::optional{fmt::format("{} needs {}", algorithm_, *need)} : std::nullopt;
  }

  void start(const Operation& operation) override {
    const View& output = operation.output;
    // A broadcast has one buffer in UCC.
    if (operation.call.collective == Collective::broadcast && rank() == operation.call.root &&
        output.count > 0)
      std::memmove(output.data, operation.input.data, output.bytes());
    Request& request = connection_->requests.emplace_back(operation, rank());
    const ucc_status_t status =
        ucc_collective_init(&request.arguments.native, &request.handle, connection_->team.handle);
    // Whether it averages in a reduce-scatter depends on the algorithm. Any other refusal is a failure.
    const Call& call = operation.call;
    refused_ =
        status == UCC_ERR_NOT_SUPPORTED && call.op == Op::avg &&
        (call.collective == Collective::reduce_scatter || call.collective == Collective::reduce_scatter_v);
    if (refused_) {
      connection_->requests.pop_back();
      throw Unsupported(fmt::format("UCC does not average in this {}", name(call.collective)));
    }
    check_ucc(status, "ucc_collective_init");
    check_ucc(ucc_collective_post(request.handle), "ucc_collective_post");
  }

  [[nodiscard]] bool survived() const override { return refused_; }

  [[nodiscard]] bool test() override {
    check_ucc(ucc_context_progress(connection_->team.context), "ucc_context_progress");
    for (std::list<Request>& requests = connection_->requests; !requests.empty(); requests.pop_front()) {
      const Request& first = requests.front();
      if (check_ucc(ucc_collective_test(first.handle), "UCC's collective") != UCC_OK) return false;
      check_ucc(ucc_collective_finalize(first.handle), "ucc_collective_finalize");
    }
    return true;
  }

  [[nodiscard]] std::unique_ptr<Communicator> split(int colour, int /*key*/, MPI_Comm members,
                                                    const CommSetup& setup) override {
    return colour < 0 ? nullptr : std::make_unique<UccCommunicator>(members, setup, version_);
  }
  [[nodiscard]] std::unique_ptr<Communicator> shrink(const std::vector<int>& /*excluded*/,
                                                     MPI_Comm /*members*/,
                                                     const CommSetup& /*setup*/) override {
    throw Error("UCC cannot shrink a team");
  }

  void close() override {
    connection_->team.close();
    connection_.reset();
  }

 private:
  std::unique_ptr<Connection> connection_;
  std::string algorithm_;
  int version_;
  bool refused_ = false;
};

int loaded_ucc_version() {
  unsigned major = 0;
  unsigned minor = 0;
  unsigned release = 0;
  ucc_get_version(&major, &minor, &release);
  return static_cast<int>(major * 10000 + minor * 100 + release);
}

class UccBackend final : public Backend {
 public:
  [[nodiscard]] Library library() const override {
    return {"UCC", version_, fmt::format("UCC {}", ucc_get_version_string())};
  }

  [[nodiscard]] std::vector<std::string> algorithms() const override { return algorithm_names(version_); }
  [[nodiscard]] bool has_algorithms_for(Collective collective) const override {
    return collective != Collective::barrier && !traits_of(collective).is_pairwise();
  }
  [[nodiscard]] std::vector<PinnedChoice> pinned_choices() const override {
    std::vector<PinnedChoice> pinned;
    for (const char* variable : {"UCC_TL_UCP_TUNE", "UCC_CL_HIER_TUNE"}) {
      if (std::getenv(variable) != nullptr) pinned.push_back({"algo", variable});
    }
    return pinned;
  }
  [[nodiscard]] std::map<std::string, std::string> variables_for(Collective /*collective*/,
                                                                 const CommSetup& setup) const override {
    if (setup.algorithm.empty()) return {};
    const std::string tuning = tuning_for(setup.algorithm, version_);
    if (is_hierarchical(setup.algorithm)) return {{"UCC_CLS", "basic,hier"}, {"UCC_CL_HIER_TUNE", tuning}};
    return {{"UCC_TL_UCP_TUNE", tuning}};
  }

  [[nodiscard]] std::optional<std::string> why_unsupported(const Call& call, int /*ranks*/,
                                                           const CommSetup& setup) const override {
    const Collective collective = call.collective;
    if (traits_of(collective).is_pairwise()) return "UCC has no send and receive";
    if (collective == Collective::scatter) return "UCC has no scatter on the host";
    if (!setup.algorithm.empty() && !has_algorithm(setup.algorithm, collective, version_))
      return fmt::format("UCC has no {} {}", setup.algorithm, name(collective));
    if (call.dtype == Dtype::float8_e4m3 || call.dtype == Dtype::float8_e5m2) return "UCC has no float8";
    if (!reduces(collective)) return std::nullopt;
    if (call.dtype == Dtype::float16) return "UCC does not reduce float16 on the host";
    if (call.op == Op::premulsum) return "UCC has no premulsum";
    if (call.op == Op::avg && call.dtype < Dtype::float16) return "UCC averages only floats";
    return std::nullopt;
  }

  [[nodiscard]] std::optional<std::string> why_lacking(Feature feature) const override {
    return feature == Feature::shrink ? "UCC cannot shrink a team"
                                      : "UCC does not register buffers for its usual algorithms";
  }
  [[nodiscard]] std::optional<std::string> why_without(Extension extension) const override {
    const bool has_it =
        extension == Extension::uneven_all_gather || extension == Extension::uneven_reduce_scatter;
    return has_it ? std::nullopt : Backend::why_without(extension);
  }

  /// UCC does not say how it rounds, and cuts a bfloat16 off.
  [[nodiscard]] Semantics semantics(const Call& call, int /*ranks*/) const override {
    return {.rounds_to_nearest = call.dtype != Dtype::bfloat16};
  }

  [[nodiscard]] std::unique_ptr<Communicator> connect(MPI_Comm members, const CommSetup& setup) override {
    return std::make_unique<UccCommunicator>(members, setup, version_);
  }

 private:
  int version_ = loaded_ucc_version();
};

[[maybe_unused]] const bool registered = register_backend(
    {"ucc", "host", [](Platform&, const BackendSetup&) { return std::make_unique<UccBackend>(); }});

}  // namespace
}  // namespace dtest::ucc_backend
