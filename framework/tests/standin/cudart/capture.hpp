#pragma once

// Stream capture. All work reaches a stream through `submit`, which records it instead while the stream is
// capturing.

#include <optional>
#include <vector>

#include "cudart/engine.hpp"

namespace standin {

/// Enqueues fresh steps each time it is called. `repeated` is true from a graph's second launch on.
using Work = std::function<void(const StreamPtr& stream, bool repeated)>;

struct Graph {
  struct Node {
    std::size_t lane;                    ///< Which of the captured streams; 0 began the capture.
    Work work;                           ///< Empty for a mark or a wait.
    std::optional<std::size_t> awaited;  ///< An earlier node.
  };

  std::size_t lanes = 1;
  std::vector<Node> nodes;
};

struct Capture;

/// A place that another stream can wait for: in a stream or, if `capture` is set, in a capture.
struct Mark {
  Ticket ticket;
  std::shared_ptr<Capture> capture;
  std::size_t node = 0;
};

cudaError_t begin_capture(const StreamPtr& stream, cudaStreamCaptureMode mode);
cudaError_t end_capture(const StreamPtr& stream, Graph& graph);

/// Null unless the stream is capturing.
std::shared_ptr<Capture> capture_of(const StreamPtr& stream);

cudaError_t submit(const StreamPtr& stream, Work work);
cudaError_t submit_step(const StreamPtr& stream, Step step);

Mark mark_end(const StreamPtr& stream);

/// Orders the stream's later work after the mark. A captured mark draws the stream into its capture.
cudaError_t submit_wait(const StreamPtr& stream, const Mark& mark);

/// For calls that allocate, wait or query. Fails, and invalidates the capture, if `stream` is part of one,
/// if the calling thread began one that is not relaxed, or if any thread began a global one.
cudaError_t refuse_in_capture(const StreamPtr& stream = nullptr);

/// A wait for the whole device is one for its capturing streams, which even a relaxed capture forbids.
cudaError_t refuse_device_wait_in_capture();

}  // namespace standin
