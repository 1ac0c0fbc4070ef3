#include "cudart/capture.hpp"

#include <algorithm>
#include <mutex>
#include <thread>
#include <utility>

namespace standin {

struct Capture {
  std::thread::id owner = std::this_thread::get_id();
  cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal;
  std::vector<StreamPtr> streams;  // By lane. Empty once the capture has ended.
  Graph graph;
  bool invalidated = false;

  [[nodiscard]] std::size_t lane_of(const StreamPtr& stream) const {
    return static_cast<std::size_t>(std::ranges::find(streams, stream) - streams.begin());
  }
  [[nodiscard]] bool includes(const StreamPtr& stream) const { return lane_of(stream) < streams.size(); }

  [[nodiscard]] bool is_own() const { return owner == std::this_thread::get_id(); }

  cudaError_t add(const StreamPtr& stream, Work work, std::optional<std::size_t> awaited = {}) {
    if (invalidated) return cudaErrorStreamCaptureInvalidated;
    graph.nodes.push_back({lane_of(stream), std::move(work), awaited});
    return cudaSuccess;
  }

  cudaError_t invalidate(cudaError_t error) {
    invalidated = true;
    return error;
  }
};

namespace {

struct Captures {
  std::mutex mutex;  // Also guards each capture.
  std::vector<std::shared_ptr<Capture>> open;

  [[nodiscard]] std::shared_ptr<Capture> of(const StreamPtr& stream) const {
    const auto found = std::ranges::find_if(open, [&](const auto& one) { return one->includes(stream); });
    return found == open.end() ? nullptr : *found;
  }
};

Captures& captures() {
  static auto& instance = *new Captures;
  return instance;
}

template <class Predicate>
cudaError_t invalidate_captures(Predicate forbids) {
  const std::lock_guard lock(captures().mutex);
  cudaError_t result = cudaSuccess;
  for (const auto& capture : captures().open) {
    if (forbids(*capture)) result = capture->invalidate(cudaErrorStreamCaptureUnsupported);
  }
  return result;
}

/// Whether the first lane's end comes after all work.
bool is_joined(const Graph& graph) {
  std::vector<std::size_t> joined_below{graph.nodes.size()};
  joined_below.resize(graph.lanes);
  for (std::size_t i = graph.nodes.size(); i-- > 0;) {
    const Graph::Node& node = graph.nodes[i];
    if (i >= joined_below[node.lane]) {
      if (node.work) return false;
    } else if (node.awaited) {
      std::size_t& limit = joined_below[graph.nodes[*node.awaited].lane];
      limit = std::max(limit, *node.awaited + 1);
    }
  }
  return true;
}

}  // namespace

cudaError_t begin_capture(const StreamPtr& stream, cudaStreamCaptureMode mode) {
  const std::lock_guard lock(captures().mutex);
  if (captures().of(stream)) return cudaErrorIllegalState;
  Capture& capture = *captures().open.emplace_back(std::make_shared<Capture>());
  capture.mode = mode;
  capture.streams.push_back(stream);
  return cudaSuccess;
}

cudaError_t end_capture(const StreamPtr& stream, Graph& graph) {
  const std::lock_guard lock(captures().mutex);
  const auto capture = captures().of(stream);
  if (!capture) return cudaErrorIllegalState;
  if (capture->lane_of(stream) != 0) return capture->invalidate(cudaErrorStreamCaptureUnmatched);
  if (capture->mode != cudaStreamCaptureModeRelaxed && !capture->is_own())
    return cudaErrorStreamCaptureWrongThread;
  std::erase(captures().open, capture);
  graph = std::exchange(capture->graph, {});
  graph.lanes = std::exchange(capture->streams, {}).size();
  if (capture->invalidated) return cudaErrorStreamCaptureInvalidated;
  return is_joined(graph) ? cudaSuccess : cudaErrorStreamCaptureUnjoined;
}

std::shared_ptr<Capture> capture_of(const StreamPtr& stream) {
  const std::lock_guard lock(captures().mutex);
  return captures().of(stream);
}

cudaError_t submit(const StreamPtr& stream, Work work) {
  std::unique_lock lock(captures().mutex);
  if (const auto capture = captures().of(stream)) return capture->add(stream, std::move(work));
  lock.unlock();
  work(stream, false);
  return cudaSuccess;
}

cudaError_t submit_step(const StreamPtr& stream, Step step) {
  return submit(stream, [step = std::move(step)](const StreamPtr& target, bool) { enqueue(target, step); });
}

Mark mark_end(const StreamPtr& stream) {
  const std::lock_guard lock(captures().mutex);
  const auto capture = captures().of(stream);
  if (!capture) return {end_of(stream), nullptr};
  capture->add(stream, nullptr);
  return {{}, capture, capture->graph.nodes.size() - 1};
}

cudaError_t submit_wait(const StreamPtr& stream, const Mark& mark) {
  const std::lock_guard lock(captures().mutex);
  const auto capture = captures().of(stream);
  if (!mark.capture) {
    if (!mark.ticket.stream) return cudaSuccess;
    if (capture) return capture->invalidate(cudaErrorStreamCaptureIsolation);
    enqueue_wait(stream, mark.ticket);
    return cudaSuccess;
  }
  if (mark.capture->streams.empty()) return cudaErrorInvalidValue;
  if (capture && capture != mark.capture) return capture->invalidate(cudaErrorStreamCaptureMerge);
  if (!capture) mark.capture->streams.push_back(stream);
  return mark.capture->add(stream, nullptr, mark.node);
}

cudaError_t refuse_in_capture(const StreamPtr& stream) {
  return invalidate_captures([&](const Capture& capture) {
    return capture.includes(stream) || capture.mode == cudaStreamCaptureModeGlobal ||
           (capture.mode == cudaStreamCaptureModeThreadLocal && capture.is_own());
  });
}

cudaError_t refuse_device_wait_in_capture() {
  return invalidate_captures(
      [](const Capture& capture) { return capture.mode == cudaStreamCaptureModeGlobal || capture.is_own(); });
}

}  // namespace standin
