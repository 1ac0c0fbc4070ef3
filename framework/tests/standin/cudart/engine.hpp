#pragma once

// Runs the work on streams as late as a correct program allows: when somebody waits for it, or else after
// a grace period. So a missing wait gives stale data, yet work that only a peer waits for still runs.
// Of the work that may run, the latest goes first, so a missing dependency between streams gives wrong data.

#include <cuda_runtime_api.h>

#include <cstdint>
#include <functional>
#include <memory>

namespace standin {

struct Stream;
using StreamPtr = std::shared_ptr<Stream>;

/// A place in a stream. The default one is complete.
struct Ticket {
  StreamPtr stream;
  std::uint64_t position = 0;
};

/// Does what it can without waiting, and is called again until it returns true. Steps never overlap.
using Step = std::function<bool()>;

/// For a step that has moved one chunk of many. For a while after it the engine keeps trying its steps, since
/// a caller that sleeps between its queries would otherwise sleep once for each chunk.
void note_progress();

/// A blocking stream takes turns with its device's default stream.
StreamPtr create_stream(int device, bool blocking);
StreamPtr default_stream(int device);
int device_of(const Stream& stream);

Ticket enqueue(const StreamPtr& stream, Step step, const Ticket& after = {});
void enqueue_wait(const StreamPtr& stream, const Ticket& after);
Ticket enqueue_event(const StreamPtr& stream, Step step);
Ticket end_of(const StreamPtr& stream);

/// These give cudaSuccess, cudaErrorNotReady or the sticky error. `peek` leaves the work to the engine's
/// thread and so never blocks; `poll` does it on the caller's, which saves two context switches.
cudaError_t peek(const Ticket& ticket);
cudaError_t poll(const Ticket& ticket);
cudaError_t wait(const Ticket& ticket);

/// Waits for everything enqueued on the device so far.
cudaError_t drain(int device);

/// Stops the stream for good. An event at its very end is frozen too, even one that had completed.
void freeze(Stream& stream);

/// Marks a stream that a non-blocking NCCL call is still launching on.
class StreamClaim {
 public:
  explicit StreamClaim(StreamPtr stream);
  StreamClaim(StreamClaim&&) noexcept = default;
  StreamClaim& operator=(StreamClaim&&) = delete;
  ~StreamClaim();

 private:
  StreamPtr stream_;
};

bool is_claimed(const Stream& stream);
bool has_claimed_stream(int device);

}  // namespace standin
