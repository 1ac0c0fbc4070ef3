// What a test body talks to: the ranks of its case, their communicator and their memory.
#pragma once

#include <mpi.h>

#include <cstring>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <dtest/calls.hpp>
#include <dtest/comm_options.hpp>
#include <dtest/platform.hpp>
#include <dtest/values.hpp>

namespace dtest {

namespace detail {
class Team;
struct Recording;
}  // namespace detail

/// Owns elements in the platform's memory, and converts to a View of them.
template <Element T>
class Buffer {
 public:
  Buffer(Memory memory, std::size_t count) : memory_(std::move(memory)), count_(count) {}

  [[nodiscard]] T* data() const { return static_cast<T*>(memory_.data()); }
  [[nodiscard]] std::size_t size() const { return count_; }
  [[nodiscard]] View view() const { return {data(), count_, dtype_of<T>()}; }
  operator View() const { return view(); }

 private:
  Memory memory_;
  std::size_t count_;
};

/// As a Buffer, for a type that is chosen at run time or that C++ lacks, such as bfloat16.
class AnyBuffer {
 public:
  AnyBuffer(Memory memory, std::size_t count, Dtype dtype)
      : memory_(std::move(memory)), count_(count), dtype_(dtype) {}

  [[nodiscard]] void* data() const { return memory_.data(); }
  [[nodiscard]] std::size_t size() const { return count_; }
  [[nodiscard]] View view() const { return {data(), count_, dtype_}; }
  operator View() const { return view(); }

 private:
  Memory memory_;
  std::size_t count_;
  Dtype dtype_;
};

/// Captured work: a CUDA graph, or on the host the list of its calls.
class Graph {
 public:
  explicit Graph(std::shared_ptr<detail::Recording> recording) : recording_(std::move(recording)) {}

  /// On every rank, with the buffers that were captured. Outside `World::queue`, complete when it returns.
  void launch(Place place = Place{}) const;

 private:
  std::shared_ptr<detail::Recording> recording_;
};

/// Keeps a buffer registered. All ranks end theirs together, and before the buffer and the World.
class Registration {
 public:
  explicit Registration(std::shared_ptr<void> owner) : owner_(std::move(owner)) {}
  Registration(Registration&&) noexcept = default;
  Registration& operator=(Registration&&) noexcept = default;

 private:
  std::shared_ptr<void> owner_;
};

/// Some ranks and their communicator. Valid while its case runs, on the thread that runs it.
///
/// Before each collective the ranks check that they make the same call. If they do not, or one has left the
/// test, the call throws an exception that is no std::exception, and so does every later one.
class World {
 public:
  explicit World(std::unique_ptr<detail::Team> team);
  World(const World&) = delete;
  World& operator=(const World&) = delete;
  /// Closes a communicator that the test made, together with its other ranks.
  ~World();

  [[nodiscard]] int rank() const;
  [[nodiscard]] int size() const;

  /// Among the job's ranks on this host, as a launcher's LOCAL_RANK.
  [[nodiscard]] int local_rank() const;
  [[nodiscard]] std::string host() const;

  /// Every rank's value, such as a handle or an address, without the library under test. All ranks call it.
  [[nodiscard]] std::vector<std::string> exchange(const std::string& bytes, Place place = Place{});
  template <class T>
    requires std::is_trivially_copyable_v<T> && (!std::is_array_v<T>)
  [[nodiscard]] std::vector<T> exchange(const T& value, Place place = Place{}) {
    std::vector<T> all;
    for (const std::string& bytes :
         exchange(std::string(reinterpret_cast<const char*>(&value), sizeof value), place)) {
      T each = value;
      std::memcpy(&each, bytes.data(), sizeof each);
      all.push_back(each);
    }
    return all;
  }

  /// The same ranks, on a communicator that dtest itself never uses. Do not free it.
  [[nodiscard]] MPI_Comm mpi() const;

  /// As for --backend.
  [[nodiscard]] std::string_view backend() const;
  [[nodiscard]] Platform& platform() const;
  /// What the communicator was made with.
  [[nodiscard]] CommOptions options() const;
  /// For a test's own random numbers. The same on all ranks, and new for each --seed, case and repeat.
  [[nodiscard]] std::uint64_t seed() const;

  /// Does not involve the library under test, unlike `library_barrier`.
  void barrier(Place place = Place{});
  void library_barrier(Place place = Place{});

  // Each call is complete when it returns, and skips the case if the backend does not support it. Buffers are
  // as in NCCL: in place, the smaller is this rank's block of the larger. Only the root needs the input of a
  // broadcast or scatter, and the output of a reduce or gather.
  void all_reduce(View input, View output, Op op, Place place = Place{});
  void all_reduce(View data, Op op, Place place = Place{}) { all_reduce(data, data, op, place); }
  void broadcast(View input, View output, int root, Place place = Place{});
  void broadcast(View data, int root, Place place = Place{}) { broadcast(data, data, root, place); }
  void reduce(View input, View output, Op op, int root, Place place = Place{});
  void all_gather(View input, View output, Place place = Place{});
  /// In place, the rest of the input is undefined afterwards.
  void reduce_scatter(View input, View output, Op op, Place place = Place{});
  /// Only MPI has it in place.
  void all_to_all(View input, View output, Place place = Place{});
  void all_to_all_v(View input, const Blocks& sent, View output, const Blocks& received,
                    Place place = Place{});
  /// `received` has each rank's part of the output.
  void all_gather_v(View input, View output, const Blocks& received, Place place = Place{});
  /// `sent` has each rank's part of the input. The parts fill it, in the order of the ranks.
  void reduce_scatter_v(View input, const Blocks& sent, View output, Op op, Place place = Place{});
  /// Over the ranks up to this one, with sum, prod, min or max.
  void scan(View input, View output, Op op, Place place = Place{});
  /// Over the ranks before this one. Rank 0's output is undefined, but in place it stays.
  void exscan(View input, View output, Op op, Place place = Place{});
  void gather(View input, View output, int root, Place place = Place{});
  void scatter(View input, View output, int root, Place place = Place{});
  /// It may wait for its `recv`, so ranks that send to each other need a `group`.
  void send(View input, int to, Place place = Place{});
  void recv(View output, int from, Place place = Place{});
  /// Both in one group.
  void send_recv(View input, int to, View output, int from, Place place = Place{});
  /// `Op::premulsum` by one element in the platform's memory, which is read only when the call runs.
  void all_reduce_scaled(View input, View output, View scalar, Place place = Place{});

  // One-sided calls. Those to one rank take effect in order, and every signal must be waited for. On NCCL a
  // rank's first one waits for the first of every other rank.

  /// Writes to the place in rank `to`'s window that `target` is in this rank's, and then signals. Both
  /// buffers lie in windows.
  void put(View source, int to, View target, Place place = Place{});
  void signal(int to, Place place = Place{});
  /// Waits for one more signal from each entry, and so for the data that was put before it.
  void wait_signals(const std::vector<int>& from, Place place = Place{});

  /// The collectives of `body` ask for this kernel of the library, such as "RING_SIMPLE". If another one
  /// runs, the case is skipped.
  void with_kernel(const std::string& kernel, const std::function<void()>& body);

  // The next three take the calls that `body` makes on any World of the case. The ranks do not meet between
  // those, which would hide races, and compare them afterwards. Make and verify trials outside.

  /// Starts the calls together when the outermost group ends. None may use another's result.
  void group(const std::function<void()>& body);
  /// Queues the calls back to back, and waits only at the end.
  void queue(const std::function<void()>& body);
  /// Runs nothing, and also takes what `body` itself queues in the World's stream. An empty graph is an
  /// Error.
  [[nodiscard]] Graph capture(const std::function<void()>& body);

  /// Within `queue`: later work goes to this stream, from 0 to 15.
  void use_stream(int stream);
  /// The one that work goes to now.
  [[nodiscard]] int stream() const;
  /// Later work in the current stream waits for the work so far in that one.
  void wait_for_stream(int stream);
  /// Stands for a kernel on the host, and skips the case on a GPU. In a `queue` it runs later, in the order
  /// of its stream, and in a graph at each launch. So it must hold its arguments by value.
  void launch(std::function<void()> kernel, Place place = Place{});
  /// Within the platform's memory, in order with the calls.
  void copy(View from, View to, Place place = Place{});
  /// Holds up the later work in the stream for so long, as a long kernel would. The host only lets other
  /// streams go first.
  void delay(double seconds, Place place = Place{});

  // All ranks call the next four, and those that are left out get null. `changes` replace this World's
  // options.

  /// Ranks of one colour, in the order of their keys. A negative colour is none.
  [[nodiscard]] std::unique_ptr<World> split(int colour, int key, const CommOptions& changes = {},
                                             Place place = Place{});
  /// These ranks in this order, on a communicator that starts from nothing.
  [[nodiscard]] std::unique_ptr<World> subgroup(const std::vector<int>& ranks,
                                                const CommOptions& changes = {}, Place place = Place{});
  [[nodiscard]] std::unique_ptr<World> shrink(const std::vector<int>& excluded,
                                              const CommOptions& changes = {}, Place place = Place{});
  /// Adds this World's other ranks behind those of `part`. They pass null for it.
  [[nodiscard]] std::unique_ptr<World> grow(World* part, const CommOptions& changes = {},
                                            Place place = Place{});

  // The next six are for a World that the test made. All ranks call them.

  /// Ends the communicator on this rank, without waiting for the others, which must abort too.
  void abort();
  /// The `lost` ranks stop taking part, and the others start the collectives of `body`, which can never end.
  /// Only `revoke`, `shrink` and `abort` may follow. The calls must have run once before, and their buffers
  /// outlive this World.
  void strand(const std::vector<int>& lost, const std::function<void()>& body, Place place = Place{});
  /// Ends all calls. The World can still be split or shrunk.
  void revoke(Place place = Place{});
  /// The library frees its device memory, and takes no call until `resume`.
  void suspend(Place place = Place{});
  void resume(Place place = Place{});
  /// The buffer must outlive this World.
  void register_buffer(View buffer, Place place = Place{});

  /// All ranks call it, for a window with the same place in allocations of the same size. It skips the case
  /// if the library declines.
  [[nodiscard]] Registration register_memory(View buffer, MemoryKind kind, Place place = Place{});
  /// Memory that the library can register, with any contents. A window starts at a multiple of 4,096 bytes in
  /// it.
  [[nodiscard]] AnyBuffer allocate_registrable(Dtype dtype, std::size_t count) const;

  /// Ends the case as skipped. Every rank must.
  [[noreturn]] void skip(const std::string& reason);
  /// Skips the case unless every rank can allocate so much. Every rank must call it.
  void require_memory(std::size_t bytes, Place place = Place{});

  /// Full of poison, as from `Platform::allocate`.
  template <Element T>
  [[nodiscard]] Buffer<T> allocate(std::size_t count) const {
    return {allocate_elements(count, sizeof(T), true), count};
  }

  template <Element T>
  [[nodiscard]] Buffer<T> upload(const std::vector<T>& values) const {
    Buffer<T> buffer{allocate_elements(values.size(), sizeof(T), false), values.size()};
    platform().copy_to_device(buffer.data(), values.data(), values.size() * sizeof(T));
    return buffer;
  }

  template <Element T>
  [[nodiscard]] std::vector<T> download(const Buffer<T>& buffer) const {
    std::vector<T> values(buffer.size());
    platform().copy_to_host(values.data(), buffer.data(), values.size() * sizeof(T));
    return values;
  }

  // For any type. Values are rounded to it.
  [[nodiscard]] AnyBuffer allocate(Dtype dtype, std::size_t count) const;
  [[nodiscard]] AnyBuffer upload(const std::vector<double>& values, Dtype dtype) const;
  [[nodiscard]] std::vector<double> download(View view) const;

  [[nodiscard]] std::vector<std::byte> download_bytes(View view) const {
    std::vector<std::byte> bytes(view.bytes());
    platform().copy_to_host(bytes.data(), view.data, bytes.size());
    return bytes;
  }

 private:
  friend class detail::Team;
  friend class Trial;

  [[nodiscard]] Memory allocate_elements(std::size_t count, std::size_t size, bool poisoned) const;

  std::unique_ptr<detail::Team> team_;
};

/// The `world` of the case that is running, for a fixture or a plain TEST_CASE. Throws Error outside any.
World& current_world();

// X(method, arguments...) for each collective that DTEST_CONFORMANCE takes, given `world`, `trial` and its
// `call`.
#define DTEST_DETAIL_EACH_SUBJECT_CALL(X)                                                \
  X(all_reduce, trial.input(), trial.output(), call.op)                                  \
  X(broadcast, trial.input(), trial.output(), call.root)                                 \
  X(reduce, trial.input(), trial.output(), call.op, call.root)                           \
  X(all_gather, trial.input(), trial.output())                                           \
  X(reduce_scatter, trial.input(), trial.output(), call.op)                              \
  X(all_to_all, trial.input(), trial.output())                                           \
  X(all_to_all_v, trial.input(), trial.sent(), trial.output(), trial.received())         \
  X(gather, trial.input(), trial.output(), call.root)                                    \
  X(scatter, trial.input(), trial.output(), call.root)                                   \
  X(send_recv, trial.input(), (world.rank() + call.root) % world.size(), trial.output(), \
    (world.rank() + world.size() - call.root) % world.size())

// The same for each collective that a Trial describes.
#define DTEST_DETAIL_EACH_TRIAL_CALL(X)                                     \
  DTEST_DETAIL_EACH_SUBJECT_CALL(X)                                         \
  X(all_gather_v, trial.input(), trial.output(), trial.received())          \
  X(reduce_scatter_v, trial.input(), trial.sent(), trial.output(), call.op) \
  X(scan, trial.input(), trial.output(), call.op)                           \
  X(exscan, trial.input(), trial.output(), call.op)

}  // namespace dtest
