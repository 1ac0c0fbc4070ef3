#include "world/dispatcher.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "backend/groups.hpp"
#include "core/calls.hpp"
#include "util/errors.hpp"
#include "util/poll.hpp"
#include "world/ledger.hpp"
#include "world/monitoring/call_records.hpp"
#include "world/team.hpp"

namespace dtest::detail {
namespace {

constexpr int stream_count = 16;

/// A rank that left may have done its part first, and then the call still ends by itself.
constexpr std::chrono::seconds grace{1};

/// Counts an open section for a scope.
class Within {
 public:
  explicit Within(int& depth) : depth_(++depth) {}
  Within(const Within&) = delete;
  Within& operator=(const Within&) = delete;
  ~Within() { --depth_; }

 private:
  int& depth_;
};

int checked_stream(int stream) {
  if (stream < 0 || stream >= stream_count)
    throw Error(fmt::format("there is no stream {}, only 0 to {}", stream, stream_count - 1));
  return stream;
}

/// Whether the call moves data, or is a barrier, in code that --algo chooses.
bool runs_algorithm(const Operation& operation, int ranks, const Backend& backend) {
  const Call& call = operation.call;
  const auto has_elements = [](const Blocks& blocks) {
    return std::ranges::any_of(blocks, [](const Block& block) { return block.count > 0; });
  };
  return ranks > 1 && backend.has_algorithms_for(call.collective) &&
         (call.count > 0 || call.collective == Collective::barrier || has_elements(operation.sent) ||
          has_elements(operation.received));
}

/// A call that is put off can outlive its buffers.
void require_buffers(const Script& script, const Runtime& runtime) {
  for (const Action& action : script) {
    if (action.team != nullptr) action.team->require_running();
    for (const View& buffer : {action.operation.input, action.operation.output}) {
      if (buffer.count > 0 && runtime.pool().is_released(buffer.data))
        throw Error(fmt::format("a buffer of the call at {} was freed before its group or graph ran",
                                describe(action.place)));
    }
  }
}

}  // namespace

bool CancelGrace::is_over() {
  if (recorder_.is_cancelled()) return true;
  if (sure_of_peers_ || !recorder_.is_deserted()) return false;
  const auto now = std::chrono::steady_clock::now();
  if (!deserted_since_) deserted_since_ = now;
  return now - *deserted_since_ > grace;
}

void Dispatcher::submit(Team& team, Operation operation, Place place) {
  const Call call = operation.call;
  team.require_running();
  if (!kernel_.empty() && !is_pairwise(call.collective) && call.collective != Collective::barrier) {
    operation.kernel = kernel_;
    ++calls_with_kernel_;
  }
  const bool gated = !is_inside() && gateless_ == 0 && !is_pairwise(call.collective) &&
                     call.collective != Collective::barrier;
  context_.require_own_thread(place);
  if (!context_.proceed()) return;
  team.each_observer([&](const CallObserver& observer) { observer.on_submit(call); });
  if (!(gated ? team.gate({"", call, place}, agreement_of(operation)) : context_.proceed())) return;
  team.skip_if_unsupported(call, operation.in_place, true, shares_of(operation));
  gated_ = gated;
  add({Action::Type::operation, &team, std::move(operation), place, stream_});
}

void Dispatcher::copy(View from, View to, Place place) {
  add_to_stream("copy", {Action::Type::copy, nullptr, {.input = from, .output = to}, place, stream_});
}

void Dispatcher::delay(double seconds, Place place) {
  add_to_stream("delay", {Action::Type::delay, nullptr, {}, place, stream_, seconds});
}

void Dispatcher::launch(std::function<void()> kernel, Place place) {
  add_to_stream("launch", {Action::Type::kernel, nullptr, {}, place, stream_, 0, std::move(kernel)});
}

void Dispatcher::add_to_stream(const char* what, Action action) {
  if (groups_ > 0)
    throw Error(fmt::format("{} at {}: a group has no order to put it in", what, describe(action.place)));
  context_.require_own_thread(action.place);
  gated_ = false;
  if (context_.proceed()) add(std::move(action));
}

void Dispatcher::add(Action action) {
  if (groups_ > 0) return script_.push_back(std::move(action));
  if (capturing_) return add_to_capture({std::move(action)});
  run([&] { perform({std::move(action)}); });
}

void Dispatcher::add_to_capture(Script part) {
  try {
    const ActivityScope activity{context_.services.recorder, Activity::library};
    if (device_captures_) perform(part, true);
  } catch (...) {
    capture_error_ = std::current_exception();
    throw Cancelled{};
  }
  std::ranges::move(part, std::back_inserter(script_));
}

/// The library sees nothing of a section until it is whole, so an exception in `body` leaves nothing open.
Script Dispatcher::record(const std::function<void()>& body) {
  const std::size_t first = script_.size();
  try {
    body();
  } catch (...) {
    script_.resize(first);
    throw;
  }
  const auto start = script_.begin() + static_cast<std::ptrdiff_t>(first);
  Script recorded{std::move_iterator{start}, std::move_iterator{script_.end()}};
  script_.resize(first);
  return recorded;
}

void Dispatcher::group(const std::function<void()>& body) {
  if (!context_.proceed()) return;
  Script script = record([&] {
    const Within within{groups_};
    script_.push_back({Action::Type::begin_group});
    body();
    script_.push_back({Action::Type::end_group});
  });
  if (groups_ > 0) {
    std::ranges::move(script, std::back_inserter(script_));
  } else if (capturing_) {
    add_to_capture(std::move(script));
  } else {
    require_buffers(script, context_.services.runtime);
    gated_ = false;
    run([&] { perform(script); });
  }
}

void Dispatcher::queue(const std::function<void()>& body) {
  if (groups_ > 0 || capturing_) throw Error("a queue cannot be inside a group or a capture");
  if (!context_.proceed()) return;
  try {
    const Within within{queues_};
    body();
  } catch (...) {
    // The test's buffers are about to go, and the peers may never come.
    if (queues_ > 0) throw;
    if (!in_flight_.empty() && !context_.is_over()) context_.announce_leaving();
    abandon();
    throw;
  }
  if (queues_ > 0) return;
  stream_ = 0;
  gated_ = false;
  run([] {});
}

void Dispatcher::without_gates(const std::function<void()>& body) {
  const Within within{gateless_};
  body();
}

void Dispatcher::with_kernel(const std::string& kernel, const std::function<void()>& body) {
  std::string outer = std::exchange(kernel_, kernel);
  const auto restore = [&outer](std::string* own) { own->swap(outer); };
  const std::unique_ptr<std::string, decltype(restore)> on_leaving{&kernel_, restore};
  const auto before = calls_with_kernel_;
  body();
  if (calls_with_kernel_ == before && !context_.is_over())
    throw Error(
        fmt::format("no collective asked for the kernel {}: only those of a World can, and in a graph only "
                    "at its capture",
                    kernel));
}

Script Dispatcher::transcribe(const std::function<void()>& body) {
  require_outside("a capture");
  const std::unique_ptr<bool, void (*)(bool*)> on_leaving{&capturing_, [](bool* flag) { *flag = false; }};
  capturing_ = true;
  return record(body);
}

std::shared_ptr<Recording> Dispatcher::capture(const std::function<void()>& body) {
  require_outside("a capture");
  auto recording = std::make_shared<Recording>(Recording{this});
  std::erase_if(recordings_, [](const auto& earlier) { return earlier.expired(); });
  recordings_.push_back(recording);
  // What the test throws is not the library's fault, so it waits for the end of the capture too.
  std::exception_ptr from_body;
  const auto on_device = [&] {
    device_captures_ = true;
    try {
      const ActivityScope activity{context_.services.recorder, Activity::test};
      recording->script = transcribe(body);
    } catch (...) {
      from_body = std::current_exception();
    }
    device_captures_ = false;
    if (capture_error_) std::rethrow_exception(std::exchange(capture_error_, nullptr));
  };
  Runtime::Captured captured;
  gated_ = false;
  latest_ = {"a capture"};
  run([&] { captured = context_.services.runtime.capture(on_device); });
  if (from_body) std::rethrow_exception(from_body);
  if (!captured.graph) recording->script = transcribe(body);
  if (captured.is_empty && recording->script.empty() && !context_.is_over())
    throw Error("the graph is empty: the body of a capture must queue its work in the World's stream");
  recording->device_graph = std::move(captured.graph);
  return recording;
}

bool Dispatcher::has_graphs() const {
  return std::ranges::any_of(recordings_, [](const auto& recording) { return !recording.expired(); });
}

void Dispatcher::replay(const Recording& recording, Place place) {
  if (groups_ > 0 || capturing_) throw Error("a graph cannot be launched inside a group or a capture");
  context_.require_own_thread(place);
  require_buffers(recording.script, context_.services.runtime);
  gated_ = false;
  run([&] {
    if (!recording.device_graph) {
      Script script = recording.script;
      for (Action& action : script) action.stream = stream_;
      return perform(script);
    }
    context_.services.recorder.record(latest_ = {"a graph's launch", {}, place});
    if (in_flight_.empty()) context_.services.runtime.mark_collective(stream_);
    for (const Action& action : recording.script) {
      if (action.team == nullptr) continue;
      account_for(action, false);
      involve(*action.team);
      if (call_records::are_wanted()) call_records::start(action, stream_, true);
    }
    context_.services.runtime.launch_graph(recording.device_graph.get(), stream_);
    if (call_records::are_wanted()) call_records::launch(true);
  });
}

void Dispatcher::use_stream(int stream) {
  if (queues_ == 0) throw Error("streams can be chosen only inside a queue");
  stream_ = checked_stream(stream);
}

void Dispatcher::wait_for_stream(int stream) {
  if (groups_ > 0) throw Error("a group has no order to put a wait in");
  // Outside a queue, all earlier work is complete.
  if (checked_stream(stream) != stream_ && queues_ > 0)
    run([&] { context_.services.runtime.make_wait(stream_, stream); });
}

void Dispatcher::require_outside(std::string_view what) const {
  if (is_inside()) throw Error(fmt::format("{} cannot be inside a group, a queue or a capture", what));
}

void Dispatcher::require_outside_groups(std::string_view what) const {
  if (groups_ > 0) throw Error(fmt::format("{} cannot be inside a group", what));
}

/// Outside a queue, the work is complete when this returns.
void Dispatcher::run(const std::function<void()>& work) {
  if (!context_.proceed()) return;
  guard([&] {
    work();
    if (queues_ > 0) return;
    await(true);
    if (call_records::are_wanted()) call_records::complete();
    if (std::exchange(needs_algorithm_, false)) context_.chose_algorithm = true;
    in_flight_.clear();
  });
}

void Dispatcher::perform(const Script& script, bool captured) {
  Backend& backend = context_.services.backend;
  int depth = 0;
  try {
    for (const Action& action : script) {
      const View& input = action.operation.input;
      switch (action.type) {
        case Action::Type::operation: start(action, depth > 0, captured); break;
        case Action::Type::copy:
          context_.services.recorder.record(latest_ = {"copy()", {}, action.place});
          context_.services.runtime.queue_copy(action.operation.output.data, input.data, input.bytes(),
                                               action.stream);
          break;
        case Action::Type::delay: context_.services.runtime.queue_delay(action.seconds, action.stream); break;
        case Action::Type::kernel:
          context_.services.recorder.record(latest_ = {"a kernel", {}, action.place});
          context_.services.runtime.queue_function(action.kernel, action.stream);
          break;
        case Action::Type::begin_group:
          backend.begin_group();
          if (depth++ == 0) ++groups_begun_;
          break;
        case Action::Type::end_group: --depth; backend.end_group();
      }
      if (depth > 0) continue;
      await(false);
      context_.services.paths.launched();
      if (call_records::are_wanted())
        context_.services.runtime.has_streams() ? call_records::launch(false) : call_records::complete();
    }
  } catch (...) {
    end_groups(backend, depth);
    throw;
  }
}

void Dispatcher::start(const Action& action, bool grouped, bool captured) {
  Runtime& runtime = context_.services.runtime;
  if (!runtime.has_streams()) runtime.synchronize();  // Such a library knows nothing of queued work.
  latest_ = {"", action.operation.call, action.place};
  if (reduces(action.operation.call.collective)) ++context_.library_reductions;
  if (!captured) {
    if (!gated_) context_.services.recorder.record(latest_);
    account_for(action, gated_);
    action.team->each_observer([](const CallObserver& observer) { observer.on_start(); });
    // A later mark could be stuck behind another rank's fault.
    if (in_flight_.empty()) runtime.mark_collective(action.stream);
  }
  needs_algorithm_ |= runs_algorithm(action.operation, action.team->size(), context_.services.backend);
  context_.services.paths.expect(*action.team, action.operation.call,
                                 action.team->communicator().intent(action.operation));
  involve(*action.team);
  if (auto& log = context_.services.trial_log) log->start(action.operation, grouped ? groups_begun_ : 0);
  Operation operation = action.operation;
  operation.grouped = grouped;
  operation.stream = runtime.stream(action.stream);
  if (call_records::are_wanted())
    captured ? call_records::capture(action) : call_records::start(action, action.stream, false);
  action.team->communicator().start(operation);
}

void Dispatcher::involve(Team& team) {
  std::erase(in_flight_, &team);
  in_flight_.push_back(&team);
}

void Dispatcher::await(bool with_device) {
  Runtime& runtime = context_.services.runtime;
  if (with_device && !runtime.has_streams()) runtime.synchronize();
  CancelGrace cancel_grace{context_.services.recorder, gated_};
  const auto done = [&] {
    const bool idle = !with_device || runtime.is_idle();
    const bool ready =
        std::ranges::count_if(in_flight_, [](Team* team) { return !team->communicator().test(); }) == 0;
    if (!(idle && ready) && cancel_grace.is_over()) throw Cancelled{};
    return idle && ready;
  };
  runtime.has_streams() ? poll(done) : poll_busily(done);
}

}  // namespace dtest::detail
