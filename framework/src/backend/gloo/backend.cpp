// Gloo over TCP. This folder uses dtest's public headers alone, as a backend outside the tree would.
#include <fmt/format.h>
#include <gloo/common/error.h>
#include <gloo/config.h>

#include <algorithm>
#include <climits>
#include <utility>

#include <dtest/backend.hpp>

#include "classes.hpp"
#include "defects.hpp"
#include "mesh.hpp"
#include "messages.hpp"
#include "worker.hpp"

namespace dtest::gloo_backend {
namespace {

/// A connection breaks because the peer aborted or died, and an error here would put the blame on this rank.
/// For this long the call just looks unfinished; meanwhile dtest hears of the peer and releases this rank.
constexpr std::chrono::seconds wait_for_the_cause{3};

class ConnectionLost : public Error {
 public:
  using Error::Error;

  [[nodiscard]] bool is_recent() const { return Clock::now() - when_ < wait_for_the_cause; }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point when_ = Clock::now();
};

Algorithm algorithm_named(const std::string& name) {
  if (name == "ring") return Algorithm::RING;
  return name == "bcube" ? Algorithm::BCUBE : Algorithm::UNSPECIFIED;
}

const AlgorithmClass* class_named(std::string_view name) {
  const auto found = std::ranges::find(algorithm_classes(), name, &AlgorithmClass::name);
  return found == algorithm_classes().end() ? nullptr : &*found;
}

bool is_reduce_scatter(Collective collective) {
  return reduces(collective) && traits_of(collective).has_blocks();
}

/// What a communicator's own thread works with.
struct Engine {
  Engine(const Device& device, MPI_Comm members, const CommSetup& setup)
      : mesh(std::make_shared<Mesh>(device, members)),
        class_mesh(std::make_shared<Mesh>(device, members)),
        algorithm(algorithm_named(setup.algorithm)),
        chosen_class(class_named(setup.algorithm)),
        messages(*mesh) {}

  [[nodiscard]] bool needs_class(Collective collective) const {
    return is_reduce_scatter(collective) ||
           (chosen_class != nullptr && chosen_class->collective == collective);
  }

  void run(const Operation& operation) {
    if (chosen_class != nullptr && chosen_class->collective == operation.call.collective)
      return chosen_class->run(class_mesh, operation);
    switch (operation.call.collective) {
      case Collective::all_reduce: return all_reduce(mesh, operation, algorithm);
      case Collective::reduce_scatter:
      case Collective::reduce_scatter_v: return reduce_scatter(class_mesh, operation);
      case Collective::reduce: return reduce(mesh, operation);
      case Collective::broadcast: return broadcast(mesh, operation);
      case Collective::all_gather: return all_gather(mesh, operation);
      case Collective::all_gather_v: return all_gather_v(mesh, operation);
      case Collective::all_to_all: return all_to_all(mesh, operation);
      case Collective::all_to_all_v: return all_to_all_v(mesh, operation);
      case Collective::gather: return gather(mesh, operation);
      case Collective::scatter: return scatter(mesh, operation);
      case Collective::barrier: return barrier(mesh);
      case Collective::send: return messages.send(operation.input, operation.call.root);
      case Collective::recv: return messages.recv(operation.output, operation.call.root);
      case Collective::send_recv: throw Error("it must be given as a send and a recv");
      case Collective::scan:
      case Collective::exscan:
      case Collective::put:
      case Collective::signal:
      case Collective::wait_signals: throw Error("Gloo has no such call");
    }
  }

  std::shared_ptr<Mesh> mesh;
  /// A class fixes each socket's buffer at the size of its own messages. After a small one, a large call of
  /// another case would be a hundred times slower on that socket, and look like a hang.
  std::shared_ptr<Mesh> class_mesh;
  Algorithm algorithm;
  const AlgorithmClass* chosen_class;
  Messages messages;
  Worker worker;  ///< Last, so that it ends before what its tasks use.
};

/// Every call of Gloo's blocks, so a thread of the communicator's own makes them. That leaves the rank free
/// to be released from a peer that failed, and lets the communicators of a group advance together.
class GlooCommunicator final : public Communicator {
 public:
  GlooCommunicator(const Device& device, MPI_Comm members, const CommSetup& setup)
      : engine_(std::make_unique<Engine>(device, members, setup)), mesh_(engine_->mesh) {}
  ~GlooCommunicator() override {
    mesh_->abort();
    engine_->class_mesh->abort();
    if (may_be_in_class_)
      static_cast<void>(engine_.release());  // Nothing can end that wait, so its thread stays.
  }

  [[nodiscard]] int rank() const override { return mesh_->rank; }
  [[nodiscard]] int size() const override { return mesh_->size; }

  void start(const Operation& operation) override {
    const Collective collective = operation.call.collective;
    has_messages_ |= collective == Collective::send || collective == Collective::recv;
    may_be_in_class_ |= engine_->needs_class(collective);
    add(name(collective), [&engine = *engine_, operation] { engine.run(operation); });
  }

  [[nodiscard]] bool test() override {
    // Only now are all the messages of a group posted.
    if (std::exchange(has_messages_, false))
      add("send or recv", [&engine = *engine_] { engine.messages.complete(); });
    // A short sleep, since polling would take the core from the threads that do the work.
    constexpr std::chrono::milliseconds pause{2};
    try {
      const bool done = engine_->worker.wait(pause);
      may_be_in_class_ &= !done;
      return done;
    } catch (const ConnectionLost& lost) {
      if (!lost.is_recent()) throw;
      std::this_thread::sleep_for(pause);
      return false;
    }
  }

  [[nodiscard]] std::unique_ptr<Communicator> split(int colour, int /*key*/, MPI_Comm members,
                                                    const CommSetup& setup) override {
    return colour < 0 ? nullptr : std::make_unique<GlooCommunicator>(mesh_->getDevice(), members, setup);
  }

  [[nodiscard]] std::unique_ptr<Communicator> shrink(const std::vector<int>& /*excluded*/, MPI_Comm members,
                                                     const CommSetup& setup) override {
    return std::make_unique<GlooCommunicator>(mesh_->getDevice(), members, setup);
  }

  /// The destructor closes the sockets, which still deliver what was written to them. Gloo's
  /// `closeConnections` would reset them, and lose it.
  void close() override {}

 private:
  template <class Task>
  void add(std::string_view what, Task task) {
    engine_->worker.add([what, task = std::move(task)] {
      try {
        task();
      } catch (const gloo::IoException& error) {
        throw ConnectionLost(fmt::format("Gloo's {} lost a connection: {}", what, error.what()));
      } catch (const std::exception& error) {
        throw Error(fmt::format("Gloo's {} failed: {}", what, error.what()));
      }
    });
  }

  std::unique_ptr<Engine> engine_;
  std::shared_ptr<Mesh> mesh_;
  bool has_messages_ = false;
  bool may_be_in_class_ = false;
};

class GlooBackend final : public Backend {
 public:
  explicit GlooBackend(const BackendSetup& setup) : device_(open_device(setup.one_host)) {}

  [[nodiscard]] Library library() const override {
    return {"Gloo", GLOO_VERSION,
            fmt::format("Gloo {}.{}.{}", GLOO_VERSION_MAJOR, GLOO_VERSION_MINOR, GLOO_VERSION_PATCH)};
  }

  [[nodiscard]] std::vector<std::string> algorithms() const override {
    std::vector<std::string> names{"ring", "bcube"};
    for (const AlgorithmClass& each : algorithm_classes()) names.emplace_back(each.name);
    return names;
  }
  [[nodiscard]] bool has_algorithms_for(Collective collective) const override {
    return std::ranges::count(algorithm_classes(), collective, &AlgorithmClass::collective) > 0;
  }

  [[nodiscard]] std::vector<KnownDefect> known_defects() const override { return gloo_defects(); }

  [[nodiscard]] std::optional<std::string> why_unsupported(const Call& call, int ranks,
                                                           const CommSetup& setup) const override {
    const AlgorithmClass* chosen = class_named(setup.algorithm);
    const CollectiveTraits traits = traits_of(call.collective);
    if (!setup.algorithm.empty() && !traits.is_pairwise() &&
        call.collective != (chosen != nullptr ? chosen->collective : Collective::all_reduce))
      return fmt::format("Gloo has no {} {}", setup.algorithm, traits.name);
    if (setup.algorithm == "allreduce_bcube" && !traits.is_pairwise() && ranks > 1 && ranks % 2 == 1)
      return "allreduce_bcube needs an even number of ranks";
    const std::size_t bytes =
        call.count * size_of(call.dtype) * static_cast<std::size_t>(traits.has_blocks() ? ranks : 1);
    if ((chosen != nullptr || is_reduce_scatter(call.collective)) && bytes > INT_MAX)
      return "Gloo's algorithm classes take less than 2 GiB";
    return std::nullopt;
  }

  [[nodiscard]] std::optional<std::string> why_without(Extension extension) const override {
    const bool has_it =
        extension == Extension::uneven_all_gather || extension == Extension::uneven_reduce_scatter;
    return has_it ? std::nullopt : Backend::why_without(extension);
  }

  /// In AllreduceRing each rank adds up all inputs by itself, starting with its own.
  [[nodiscard]] Semantics semantics_on(const std::vector<Path>& paths, const Call& /*call*/,
                                       int /*ranks*/) const override {
    return {.same_on_all_ranks = std::ranges::count(paths, "allreduce_ring", &Path::algorithm) == 0};
  }

  [[nodiscard]] std::optional<std::string> why_lacking(Feature feature) const override {
    if (feature == Feature::registration) return "Gloo does not register buffers";
    return std::nullopt;
  }

  [[nodiscard]] std::unique_ptr<Communicator> connect(MPI_Comm members, const CommSetup& setup) override {
    return std::make_unique<GlooCommunicator>(device_, members, setup);
  }

 private:
  Device device_;
};

[[maybe_unused]] const bool registered =
    register_backend({"gloo", "host", [](Platform&, const BackendSetup& setup) {
                        return std::make_unique<GlooBackend>(setup);
                      }});

}  // namespace
}  // namespace dtest::gloo_backend
