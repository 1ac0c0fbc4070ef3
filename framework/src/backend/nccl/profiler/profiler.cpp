#include "backend/nccl/profiler/profiler.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <map>
#include <utility>

#include <fmt/format.h>

#include "backend/nccl/profiler/plugin/listener.hpp"
#include "core/calls.hpp"
#include "core/spelling.hpp"
#include "monitor/hub.hpp"
#include "util/errors.hpp"
#include "util/text.hpp"

namespace dtest::monitor {
namespace {

constexpr const char* plugin_file = "libnccl-profiler-dtest.so";
constexpr const char* variable = "NCCL_PROFILER_PLUGIN";
constexpr int first_with_v5 = 22803;
constexpr std::size_t most_choices = 16384;
constexpr std::size_t most_unlaunched = 16384;
constexpr std::uint64_t direct_bit = std::uint64_t{1} << 63;

struct State {
  int device = 0;
  std::atomic<bool> live = false;
  std::atomic<std::uint64_t> tickets = 0;

  std::mutex mutex;
  std::vector<std::pair<std::uint64_t, Choice>> choices;  ///< A ring, by ticket.
  std::map<std::uint64_t, ActivityRecord> unlaunched;
};

State& state() {
  static auto& instance = *new State;
  return instance;
}

thread_local bool in_own_call = false;
thread_local std::uint64_t own_ticket = 0;

/// "COLLNET_DIRECT" becomes "collnetdirect".
std::string_view spelt(const char* theirs) {
  const std::string ours = normalized(theirs == nullptr ? "" : theirs);
  return ours == "unknown" ? "" : intern(ours);
}

/// NCCL 2.28 has no name for uint8, and for no other type.
Dtype dtype_of(std::string_view theirs) {
  constexpr auto names = std::to_array<std::string_view>(
      {"ncclInt8", "ncclUint8", "ncclInt16", "ncclUint16", "ncclInt32", "ncclUint32", "ncclInt64",
       "ncclUint64", "ncclFloat8e4m3", "ncclFloat8e5m2", "ncclFloat16", "ncclBfloat16", "ncclFloat32",
       "ncclFloat64"});
  static_assert(names.size() == static_cast<std::size_t>(Dtype::float64) + 1);
  const auto* found = std::ranges::find(names, theirs);
  return found == names.end() ? Dtype::uint8 : static_cast<Dtype>(found - names.begin());
}

ActivityRecord record_of(const plugin::NcclCall& call) {
  const std::vector<Collective> known = all_collectives();
  const auto found = std::ranges::find(known, normalized(call.function),
                                       [](Collective each) { return normalized(name(each)); });
  // A function of a later NCCL keeps its own name, and counts as no collective that a test could ask for.
  const Collective collective = found == known.end() ? Collective::send_recv : *found;
  const std::int64_t time = now();
  return {.name = found == known.end() ? intern(call.function) : name(collective),
          .start = time,
          .end = time,
          .device = state().device,
          .stream = device_tracer.number_of(call.stream),
          .correlation = next_correlation(),
          .issued = time,
          .call = {collective, dtype_of(call.dtype), Op::sum, call.count, call.root},
          .communicator = call.communicator != nullptr
                              ? intern(call.communicator)
                              : intern(fmt::format("nccl {:016x}", call.communicator_id)),
          .direct = true,
          .captured = call.captured};
}

std::uint64_t called(const plugin::NcclCall& call) noexcept {
  if (in_own_call) return own_ticket;
  if (!is_on()) return 0;
  const ActivityRecord record = record_of(call);
  const std::uint64_t ticket = ++state().tickets | direct_bit;
  const std::scoped_lock lock{state().mutex};
  auto& unlaunched = state().unlaunched;
  if (unlaunched.size() == most_unlaunched) publish_call(unlaunched.extract(unlaunched.begin()).mapped());
  unlaunched.emplace(ticket, record);
  return ticket;
}

void launched(std::uint64_t ticket, const char* algorithm, const char* protocol, int peer) noexcept {
  const Choice choice{spelt(algorithm), spelt(protocol)};
  const std::scoped_lock lock{state().mutex};
  if ((ticket & direct_bit) == 0) {
    state().choices[ticket % most_choices] = {ticket, choice};
  } else if (const auto node = state().unlaunched.extract(ticket)) {
    ActivityRecord& record = node.mapped();
    record.algorithm = choice.algorithm;
    record.protocol = choice.protocol;
    if (peer >= 0) record.call.root = peer;
    // NCCL tells of a launch just after it, on the same thread, or else on one that launches nothing.
    publish_call(record, record.captured ? Launches{} : device_tracer.latest_launch_of_this_thread());
  }
}

std::uint64_t expect_own_call() { return own_ticket = ++state().tickets; }

Choice choice_of(std::uint64_t ticket) {
  if (ticket == 0) return {};
  const std::scoped_lock lock{state().mutex};
  const auto& [owner, choice] = state().choices[ticket % most_choices];
  return owner == ticket ? choice : Choice{};
}

void flush_direct_calls() {
  const std::scoped_lock lock{state().mutex};
  for (const auto& [ticket, record] : std::exchange(state().unlaunched, {})) publish_call(record);
}

constexpr CallProfiler profiler{expect_own_call, choice_of, flush_direct_calls,
                                [] { return state().live.load(); }};
constexpr plugin::Listener listener{[]() noexcept { state().live = true; }, called, launched};

/// Beside the program, where an installed dtest has it, or where the loader looks.
void* open_plugin(std::string& path) {
  std::array<char, PATH_MAX + 1> program{};
  const std::string_view own = readlink("/proc/self/exe", program.data(), PATH_MAX) > 0 ? program.data() : "";
  const std::string folder{own.substr(0, own.rfind('/') + 1)};
  path = plugin_file;
  for (const std::string& place : {folder + DTEST_PLUGIN_FOLDER "/" + plugin_file, folder + plugin_file}) {
    if (!folder.empty() && access(place.c_str(), F_OK) == 0) path = place;
  }
  if (void* library = dlopen(path.c_str(), RTLD_NOW)) return library;
  throw SetupError(
      fmt::format("--nccl-profiler: {}\nPut {} beside the program, or its folder in LD_LIBRARY_PATH.",
                  dlerror(), plugin_file));
}

}  // namespace

void load_nccl_profiler(int nccl_version, int device) {
  if (nccl_version < first_with_v5) {
    throw SetupError(fmt::format("--nccl-profiler needs NCCL 2.28.3 or newer, and {}.{}.{} is loaded",
                                 nccl_version / 10000, nccl_version / 100 % 100, nccl_version % 100));
  }
  if (const std::string other = environment(variable); !other.empty()) {
    throw SetupError(fmt::format(
        "--nccl-profiler would overrule {}={}, as NCCL takes one profiler; leave out one", variable, other));
  }
  std::string path;
  void* attach = dlsym(open_plugin(path), plugin::attach_name);
  if (attach == nullptr)
    throw SetupError(fmt::format("--nccl-profiler: {} belongs to another version of dtest", path));
  state().device = device;
  state().choices.resize(most_choices);
  reinterpret_cast<decltype(&plugin::dtest_attach_listener_1)>(attach)(&listener);
  // The loader knows a loaded library by its bare name. That is the same on every rank, and never too long.
  setenv(variable, plugin_file, 1);
  call_profiler = &profiler;
}

OwnCall::OwnCall() { in_own_call = true; }

OwnCall::~OwnCall() {
  in_own_call = false;
  own_ticket = 0;
}

}  // namespace dtest::monitor
