// A collective library under test.
#pragma once

#include <mpi.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/semantics.hpp"
#include "platform/runtime.hpp"

namespace dtest {

/// Asked between polls. When it says true, the call is left and throws Cancelled.
using ShouldStop = std::function<bool()>;

/// Destroying one that was not closed lets go of it without waiting for any peer.
class Communicator {
 public:
  Communicator() = default;
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  virtual ~Communicator() = default;

  /// Complete when it returns. The views have one dtype and count, and are the same or do not overlap.
  virtual void all_reduce(View input, View output, Op op, const ShouldStop& should_stop) = 0;

  /// After a call threw: stops what is left of it, and returns whether the communicator can still be used.
  [[nodiscard]] virtual bool recover() = 0;

  /// The orderly end, on all of its ranks together.
  virtual void close() = 0;
};

/// What the ranks agreed on before the backend starts.
struct BackendSetup {
  int rank = 0;
  int compute_capability = 0;  ///< The lowest in the job.
  bool shared_devices = false;
  bool one_host = true;
};

struct Library {
  std::string name;  ///< "NCCL", "Open MPI"
  int version = 0;   ///< 22809 for 2.28.9, 40104 for 4.1.4; 0 if unknown.
  std::string description;
};

class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  [[nodiscard]] virtual Library library() const = 0;

  /// The ways of calling the library, which are the values of the `mode` axis. The first is the default.
  [[nodiscard]] virtual std::vector<std::string> modes() const = 0;

  /// Why the library cannot make this call. The same on every rank.
  [[nodiscard]] virtual std::optional<std::string> why_unsupported(const AllReduce& call) const = 0;

  [[nodiscard]] virtual Semantics semantics(const AllReduce& call, int ranks) const = 0;

  /// Collective over `group`, which carries the bootstrap.
  [[nodiscard]] virtual std::unique_ptr<Communicator> connect(MPI_Comm group, std::size_t mode) = 0;
};

/// A backend with the platform that it runs on.
struct BackendKit {
  std::string name;
  std::function<std::unique_ptr<Runtime>()> make_runtime;
  /// Takes what `make_runtime` made.
  std::function<std::unique_ptr<Backend>(Runtime&, const BackendSetup&)> make_backend;
};

BackendKit mpi_kit();

/// Empty in a build without CUDA.
std::optional<BackendKit> nccl_kit();

}  // namespace dtest
