#include "common/handles.hpp"
#include "cudart/capture.hpp"
#include "cudart/devices.hpp"
#include "cudart/status.hpp"
#include "cudart/streams.hpp"
#include "cudart/tracing.hpp"

namespace standin {
namespace {

class Executable {
 public:
  explicit Executable(Graph graph) : graph_(std::move(graph)) {}

  /// The first lane runs on `stream`, and the others on streams of their own. Launches never overlap.
  void launch(const StreamPtr& stream) {
    const bool repeated = previous_.stream != nullptr;
    if (repeated) enqueue_wait(stream, previous_);
    std::vector lanes{stream};
    while (lanes.size() < graph_.lanes) lanes.push_back(create_stream(device_of(*stream), false));
    std::vector<Ticket> ends;
    ends.reserve(graph_.nodes.size());
    for (const Graph::Node& node : graph_.nodes) {
      const StreamPtr& lane = lanes[node.lane];
      if (node.awaited) enqueue_wait(lane, ends[*node.awaited]);
      if (node.work) node.work(lane, repeated);
      ends.push_back(end_of(lane));
    }
    previous_ = end_of(stream);
  }

 private:
  Graph graph_;
  Ticket previous_;
};

auto& graphs() {
  static auto& instance = *new Handles<cudaGraph_t, Graph>("graph");
  return instance;
}

auto& executables() {
  static auto& instance = *new Handles<cudaGraphExec_t, Executable>("executable graph");
  return instance;
}

/// Lets go of the object even after a sticky error, or no communicator in it could ever be aborted.
template <class Handle, class Object>
cudaError_t destroy(Handles<Handle, Object>& handles, Handle handle) {
  if (handle != nullptr) handles.remove(handle);
  return runtime_call([&] { return handle == nullptr ? cudaErrorInvalidValue : cudaSuccess; });
}

}  // namespace
}  // namespace standin

using namespace standin;

cudaError_t cudaStreamBeginCapture(cudaStream_t handle, cudaStreamCaptureMode mode) {
  return runtime_call([&] {
    if (handle == nullptr || handle == cudaStreamLegacy) return cudaErrorStreamCaptureUnsupported;
    return begin_capture(use_stream(handle, current_device(), "cudaStreamBeginCapture"), mode);
  });
}

cudaError_t cudaStreamEndCapture(cudaStream_t handle, cudaGraph_t* graph) {
  return runtime_call([&] {
    const auto captured = std::make_shared<Graph>();
    const cudaError_t result =
        end_capture(use_stream(handle, current_device(), "cudaStreamEndCapture"), *captured);
    if (graph != nullptr) *graph = result == cudaSuccess ? graphs().add(captured) : nullptr;
    return result;
  });
}

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count) {
  return runtime_call([&] {
    if (graph == nullptr || count == nullptr) return cudaErrorInvalidValue;
    if (nodes != nullptr) misuse("cudaGraphGetNodes: only counting is modelled");
    *count = 0;
    for (const Graph::Node& node : graphs().at(graph)->nodes) *count += node.work ? 1U : 0U;
    return cudaSuccess;
  });
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long flags) {
  return runtime_call([&] {
    if (executable == nullptr || graph == nullptr) return cudaErrorInvalidValue;
    if (flags != 0) misuse("cudaGraphInstantiateWithFlags: flags are not modelled");
    *executable = executables().add(std::make_shared<Executable>(*graphs().at(graph)));
    return cudaSuccess;
  });
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t handle) {
  return runtime_call([&] {
    if (executable == nullptr) return cudaErrorInvalidValue;
    const auto stream = use_stream(handle, current_device(), "cudaGraphLaunch");
    if (capture_of(stream)) return refuse_in_capture(stream);
    begin_launch(ApiCall::graph);
    executables().at(executable)->launch(stream);
    return cudaSuccess;
  });
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) { return destroy(executables(), executable); }

cudaError_t cudaGraphDestroy(cudaGraph_t graph) { return destroy(graphs(), graph); }
