#include "watchdog/examination.hpp"

#include <future>
#include <thread>

#include "backend/mpi/inflow.hpp"
#include "os/capture.hpp"
#include "os/stack.hpp"
#include "watchdog/traps.hpp"

namespace dtest {
namespace {

using namespace std::chrono_literals;

/// Looks several times, as a rank that polls MPI in a loop of its own is not always inside it.
void add_stack(RankState& state) {
  constexpr int samples = 5;
  std::this_thread::sleep_for(50ms);  // The signal wakes a sleeper, which must not free the others too soon.
  for (int i = 0; i < samples && state.waits_in.empty(); ++i) {
    const traps::Stack stack = traps::sample_main_thread();
    if (stack.addresses().empty()) return;
    state.waits_in = library_function_in(stack.addresses());
    if (i == 0 || !state.waits_in.empty()) state.stack = portable_frames(stack.addresses());
    if (is_sleeping(stack.addresses())) return;
    std::this_thread::sleep_for(5ms);
  }
}

}  // namespace

RankState examine(Recorder& recorder, bool hung, const std::function<bool()>& device_is_behind) {
  RankState state = recorder.halt();
  state.output = capture::last_words();
  const bool at_work = state.activity == Activity::test || state.activity == Activity::library ||
                       state.activity == Activity::device;
  if (!hung || !at_work) return state;
  add_stack(state);
  if (state.activity == Activity::test && state.waits_in.empty() && inflow::is_polling())
    state.waits_in = "MPI_Test";
  if (device_is_behind) {
    // On a thread that can be left behind, as the driver may be what is stuck.
    std::packaged_task<bool()> query{device_is_behind};
    auto answer = query.get_future();
    std::thread{std::move(query)}.detach();
    state.device_behind = answer.wait_for(300ms) == std::future_status::ready && answer.get();
  }
  return state;
}

}  // namespace dtest
