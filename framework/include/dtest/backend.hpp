// For adding a collective library to dtest. Tests need none of this. docs/internals/development.md is the
// guide.
#pragma once

#include <mpi.h>

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <dtest/calls.hpp>
#include <dtest/comm_options.hpp>
#include <dtest/needs.hpp>
#include <dtest/platform.hpp>

namespace dtest {

/// The library turned a call down, on every rank, as one that it cannot make. The case is skipped.
class Unsupported : public Error {
 public:
  /// With `whatever_the_data`, it would turn down that collective with any other type and op too.
  explicit Unsupported(const std::string& reason, bool whatever_the_data = false)
      : Error(reason), whatever_the_data_(whatever_the_data) {}
  [[nodiscard]] bool whatever_the_data() const { return whatever_the_data_; }

 private:
  bool whatever_the_data_;
};

/// The code that a library runs for a call, as the library spells it: {"Ring", "Simple"}.
struct Path {
  std::string algorithm;
  std::string protocol;

  friend auto operator<=>(const Path&, const Path&) = default;
};

/// Stands for an algorithm, a protocol or a transport that the library named in a way that dtest cannot read.
inline constexpr std::string_view unknown_path = "unknown";

/// The algorithms of calls on windows, whose protocol is the name of a kernel or of a way to copy.
inline constexpr std::string_view symmetric_algorithm = "Symmetric";
inline constexpr std::string_view copy_engine_algorithm = "CopyEngine";

/// What a call asks of the library through its buffers or its settings. A library may do otherwise in
/// silence.
struct Intent {
  std::string asked;  ///< "a symmetric kernel"; empty for an ordinary call.
  /// Any of these honours it, and an empty protocol stands for all. With none, the library has only its
  /// ordinary code for the call.
  std::vector<Path> paths = {};
};

/// A path that the library can take for a collective on this machine.
struct Offer {
  Collective collective;
  Path path;
};

/// A call as the library reported it on its communicator's rank 0.
struct ObservedCall {
  std::optional<Collective> collective;  ///< If the library named it.
  std::size_t bytes = 0;                 ///< Of one block, or of the larger buffer.
  Path path;

  friend auto operator<=>(const ObservedCall&, const ObservedCall&) = default;
};

struct Observations {
  std::vector<ObservedCall> calls;
  std::vector<std::string> transports;  ///< Of this rank's links: "P2P/CUMEM", "NET/IB".
};

/// One call with its buffers, whose shapes dtest has checked. A buffer that this rank does not use may be
/// null, and must be left alone.
struct Operation {
  Call call;
  View input;
  View output;
  /// By NCCL's rule: the buffers are the same, or the smaller is this rank's block of the larger.
  bool in_place = false;
  /// Between `begin_group` and `end_group`, where a `send` or `recv` must not wait for its peer.
  bool grouped = false;
  Blocks sent;  ///< For an uneven collective, as is `received`. Its `call.count` is 0.
  Blocks received;
  void* stream = nullptr;  ///< From `Runtime::stream`: a cudaStream_t on the platform "cuda".
  // Each of the rest comes only to a backend with its Extension.
  /// For `wait_signals`, how many from each rank. The output of a `put` is the place in this rank's own
  /// window.
  std::vector<int> signals = {};
  void* device_scalar = nullptr;  ///< For premulsum, in place of the input's. It is read when the call runs.
  std::string kernel = {};        ///< The one to run, in the library's words.
};

/// What a communicator is made with.
struct CommSetup {
  std::string mode;
  std::string algorithm;  ///< Empty leaves it to the library, as for `protocol`.
  std::string protocol;
  CommOptions options;  ///< `blocking` is always set, and overrules the mode.
};

/// dtest calls it from one thread, with the rank's own device current. Methods throw Error when they fail.
class Communicator {
 public:
  Communicator() = default;
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  /// Without `close` before it, this is an abort: it stops what it can, and waits for no peer.
  virtual ~Communicator() = default;

  /// As the library sees them.
  [[nodiscard]] virtual int rank() const = 0;
  [[nodiscard]] virtual int size() const = 0;

  /// Why its algorithm cannot make the call on these ranks, which skips the case. The answer must be the same
  /// on all of them, so `in_place` is false for a call with a root. `shares` is as in Circumstances.
  [[nodiscard]] virtual std::optional<std::string> why_unable(const Call& /*call*/, bool /*in_place*/,
                                                              const Blocks& /*shares*/) const {
    return std::nullopt;
  }

  /// May return before the operation is complete. Outside a group, dtest then polls `test`.
  virtual void start(const Operation& operation) = 0;
  /// Whether all that was started is complete, or on a device queued in its stream. It should not block:
  /// between two polls dtest can release the rank from a peer that failed.
  [[nodiscard]] virtual bool test() = 0;
  /// After `start` or `test` threw: whether nothing of that call is left, and later ones will work.
  [[nodiscard]] virtual bool survived() const { return false; }

  /// All ranks call it. `members` holds those of this colour in their new order, and lasts for the call. With
  /// a negative colour it is MPI_COMM_NULL, and the result is null.
  [[nodiscard]] virtual std::unique_ptr<Communicator> split(int colour, int key, MPI_Comm members,
                                                            const CommSetup& setup) = 0;
  /// Only the ranks that remain call it. They make up `members`.
  [[nodiscard]] virtual std::unique_ptr<Communicator> shrink(const std::vector<int>& excluded,
                                                             MPI_Comm members, const CommSetup& setup) = 0;

  /// All ranks call it. Gives a handle, or null if the library declines. `close` ends what is still
  /// registered.
  [[nodiscard]] virtual void* register_memory(View /*buffer*/, MemoryKind /*kind*/) { return nullptr; }
  /// All ranks call it, when nothing uses the buffer any more.
  virtual void deregister_memory(void* /*handle*/) {}
  [[nodiscard]] virtual Intent intent(const Operation& /*operation*/) const { return {}; }

  // dtest calls the next four only if the backend has their Extension.

  /// As `shrink`, after it has ended the operations that wait for the excluded ranks.
  [[nodiscard]] virtual std::unique_ptr<Communicator> abort_and_shrink(const std::vector<int>& excluded,
                                                                       MPI_Comm members,
                                                                       const CommSetup& setup) {
    return shrink(excluded, members, setup);
  }
  /// Ends this rank's operations. It can still split, shrink and close.
  virtual void revoke() {}
  /// Frees device memory until `resume`.
  virtual void suspend() {}
  virtual void resume() {}

  /// On rank 0 of a communicator from `Backend::connect`, the paths that it can take. Empty if unknown.
  [[nodiscard]] virtual std::vector<Offer> offers() const { return {}; }

  /// The library's own handle, for tests that call it directly.
  [[nodiscard]] virtual void* native() const { return nullptr; }

  /// The orderly end, on all of its ranks together.
  virtual void close() = 0;
};

struct Library {
  std::string name;  ///< "NCCL", "Open MPI"
  int version = 0;   ///< 22809 for 2.28.9, 40104 for 4.1.4; 0 if unknown.
  std::string description;
};

/// A call that a known defect may strike.
struct Circumstances {
  std::string_view mode;
  Call call;
  int ranks = 1;                    ///< For the wrong output of a scan, only those that contribute to it.
  std::string_view step = {};       ///< In place of a call, such as "register_memory()".
  std::string_view algorithm = {};  ///< As for --algo; empty if the library chooses.
  bool in_place = false;            ///< Known for a wrong output, and for a crash in a call without a root.
  Blocks shares = {};  ///< Each rank's, just before an uneven all-gather or reduce-scatter; otherwise empty.
};

/// One wrong element of an output. Values are the bits of the call's type.
struct WrongElement {
  std::uint64_t index = 0;
  std::uint64_t bits = 0;
  std::uint64_t before = 0;                      ///< What the output held before the call.
  bool is_written = true;                        ///< Whether the call should write it.
  std::function<std::uint64_t(int rank)> input;  ///< A rank's contribution to it.
  std::function<double(int rank)> scalar = {};   ///< What premulsum multiplies that by.
};

/// A bug of the loaded library. A case that fails by it alone counts as known, so each test must be as narrow
/// as the bug.
struct KnownDefect {
  /// dtest skips a call that would crash, unless the run has --strict.
  enum class Symptom : std::uint8_t { wrong_output, error, crash, leak };

  Symptom symptom = Symptom::wrong_output;
  std::string description;  ///< With a link to its report.
  std::function<bool(const Circumstances&)> applies;
  /// For a wrong output: whether the defect gives exactly these bits.
  std::function<bool(const Circumstances&, const WrongElement&)> gives = {};
  int code = 0;               ///< For an error: that of the LibraryError.
  std::string resource = {};  ///< For a leak: "open files", as `check_for_leaks` names it.
};

/// A setting of the library's own that forces what --algo or --proto would.
struct PinnedChoice {
  std::string axis;        ///< "algo" or "proto"
  std::string assignment;  ///< "NCCL_ALGO=Ring"
  bool in_environment =
      true;  ///< Otherwise it is in a file, which an option that names a value may overrule.
};

enum class Feature : std::uint8_t { shrink, registration };

/// One process's part in a communicator to which each process brings several devices.
struct CliqueSetup {
  std::vector<int> devices;
  int first_rank = 0;
  int size = 0;
  /// The processes that bring devices, or MPI_COMM_NULL for the library's short cut for one process.
  MPI_Comm processes = MPI_COMM_NULL;
  CommSetup setup;
};

/// Every answer must be the same on all ranks.
class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  [[nodiscard]] virtual Library library() const = 0;

  /// The values of the `mode` axis, of which the first is the default. One whose name starts with
  /// "nonblocking" sets the option `blocking` to false.
  [[nodiscard]] virtual std::vector<std::string> modes() const { return {"blocking"}; }
  /// What --algo and --proto can choose, in lower case.
  [[nodiscard]] virtual std::vector<std::string> algorithms() const { return {}; }
  [[nodiscard]] virtual std::vector<std::string> protocols() const { return {}; }
  /// Whether --algo chooses the code of this collective.
  [[nodiscard]] virtual bool has_algorithms_for(Collective collective) const {
    return traits_of(collective).has_algorithm;
  }
  /// Whether non-blocking calls have algorithms of their own, so that `--algo all` takes both forms.
  [[nodiscard]] virtual bool has_nonblocking_algorithms() const { return false; }
  /// The environment in which a program without dtest gets the algorithm of `setup` for this collective.
  [[nodiscard]] virtual std::map<std::string, std::string> variables_for(Collective /*collective*/,
                                                                         const CommSetup& /*setup*/) const {
    return {};
  }
  [[nodiscard]] virtual std::vector<PinnedChoice> pinned_choices() const { return {}; }
  /// The algorithm and the protocol that every call on such a communicator takes, spelt as for --algo and
  /// --proto. Each is empty where the library may choose.
  [[nodiscard]] virtual Path certain_path(const CommSetup& /*setup*/) const { return {}; }
  [[nodiscard]] virtual std::vector<KnownDefect> known_defects() const { return {}; }
  /// Whether the communicator option with this name reaches the library.
  [[nodiscard]] virtual bool heeds(std::string_view /*option*/) const { return false; }

  /// A reason becomes a skip.
  [[nodiscard]] virtual std::optional<std::string> why_unsupported(const Call& call, int ranks,
                                                                   const CommSetup& setup) const = 0;
  [[nodiscard]] virtual std::optional<std::string> why_lacking(Feature feature) const = 0;
  [[nodiscard]] virtual std::optional<std::string> why_without(Extension extension) const {
    if (extension < Extension::in_place_all_to_all) return library().name + " lacks this feature of NCCL";
    return library().name + " has no " + std::string{name(extension)};
  }
  [[nodiscard]] virtual Semantics semantics(const Call& /*call*/, int /*ranks*/) const { return {}; }
  /// The same for a call that takes one of these paths. With none, a user's own code does the arithmetic.
  [[nodiscard]] virtual Semantics semantics_on(const std::vector<Path>& /*paths*/, const Call& call,
                                               int ranks) const {
    return semantics(call, ranks);
  }

  /// Memory of the kind that `Communicator::register_memory` works best with. Null if any kind does.
  [[nodiscard]] virtual Memory allocate_registrable(std::size_t /*bytes*/) { return {}; }

  /// Whether the library reports paths and transports. If not, dtest calls none of the next three.
  [[nodiscard]] virtual bool reports_paths() const { return false; }
  /// What the library has reported on this rank since the last time.
  [[nodiscard]] virtual Observations observe() { return {}; }
  /// While calls are timed, reporting them must cost nothing.
  virtual void pause_reporting(bool /*paused*/) {}
  /// Sentences on what it cannot report in this run; empty if there is nothing.
  [[nodiscard]] virtual std::string blind_spot() const { return ""; }

  /// Collective over `members`, which carries the bootstrap and lasts for the call.
  [[nodiscard]] virtual std::unique_ptr<Communicator> connect(MPI_Comm members, const CommSetup& setup) = 0;
  /// As `connect`. The first members bring their communicator, and the others null.
  [[nodiscard]] virtual std::unique_ptr<Communicator> grow(Communicator* /*old*/, MPI_Comm members,
                                                           const CommSetup& setup) {
    return connect(members, setup);
  }
  /// One communicator for each device. dtest groups their calls, each with its own device current.
  [[nodiscard]] virtual std::vector<std::unique_ptr<Communicator>> connect_clique(
      const CliqueSetup& /*clique*/) {
    return {};
  }
  /// Comes before each one's `close`.
  virtual void finalize_clique(const std::vector<std::unique_ptr<Communicator>>& /*clique*/) {}

  /// They nest, and may enclose operations of several communicators. `end_group` is called even after an
  /// operation threw.
  virtual void begin_group() {}
  virtual void end_group() {}
};

/// What the ranks agreed on before the backend starts.
struct BackendSetup {
  int rank = 0;
  int compute_capability = 0;  ///< The lowest in the job.
  bool shared_devices = false;
  bool one_host = true;
  bool times_calls = false;  ///< The run is a benchmark.
  /// For NCCL, its variables on this rank, from the environment and from its configuration files.
  std::map<std::string, std::string> settings;
  int device = 0;
  bool wants_profiler = false;  ///< The run has --nccl-profiler.
  /// Otherwise no case of the run names an algorithm, and `Backend::algorithms` may leave out those that are
  /// costly to find.
  bool names_algorithms = false;
};

struct BackendEntry {
  std::string name;      ///< For --backend.
  std::string platform;  ///< Where its buffers are: "host", "cuda", or one from `register_platform`.
  /// The platform outlives the backend. It has no memory to give under --list, or on an idle rank.
  std::function<std::unique_ptr<Backend>(Platform&, const BackendSetup&)> make;
  std::vector<CommOptionKey> options = {};  ///< The keys of its own in `CommOptions::own`.
};

/// Call it before `main`, as the initialiser of a constant. Returns true.
bool register_backend(BackendEntry entry);

/// For a library on the host that lacks a type or an op. Floats of 8 and 16 bits round once in each step.
namespace host_arithmetic {
/// output[i] = left[i] op right[i]; avg and premulsum add. `output` may be either operand.
void combine(Dtype dtype, Op op, const void* left, const void* right, void* output, std::size_t count);
/// Writes `input` times its scalar to `output`, which may be the input's own memory.
void scale(View input, void* output);
/// Integers round toward zero.
void divide(View data, int divisor);
}  // namespace host_arithmetic

}  // namespace dtest
