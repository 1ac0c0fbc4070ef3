// What a platform and a library can tell the monitor. Each fills in its own part before any test runs.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace dtest::monitor {

/// The device tracer's correlation ids of what a call launched; 0 for nothing.
struct Launches {
  std::uint32_t first = 0;
  std::uint32_t last = 0;
  bool is_graph = false;
};

/// Records kernels and copies, as CUPTI does. The defaults are those of a platform that cannot.
struct DeviceTracer {
  // For the test's thread.
  /// Returns why it cannot start; empty if it has started.
  std::string (*start)() = [] { return std::string{"this dtest was built without CUPTI's headers"}; };
  void (*stop)() = [] {};
  /// Publishes the work that has ended. Unless it is forced, it may keep that while other work is under way.
  void (*flush)(bool forced) = [](bool) {};
  /// Between these two, launches on any thread count: a non-blocking communicator has a thread of its own.
  void (*open_window)() = [] {};
  Launches (*close_window)() = [] { return Launches{}; };
  /// These two mark a stretch of time for a tool such as Nsight Systems.
  void (*push_range)(const char* name) = [](const char*) {};
  void (*pop_range)() = [] {};

  // For any thread.
  /// From then on, records give this stream dtest's own number, which is what `number_of` returns.
  void (*name_stream)(void* stream, int number) = [](void*, int) {};
  int (*number_of)(void* stream) = [](void*) { return -1; };
  Launches (*latest_launch_of_this_thread)() = [] { return Launches{}; };
};

inline constinit DeviceTracer device_tracer;

/// An algorithm and a protocol, spelt as for --algo and --proto; empty if unknown.
struct Choice {
  std::string_view algorithm;
  std::string_view protocol;
};

/// Tells what the library chose for dtest's calls, and records the calls that a test makes itself.
struct CallProfiler {
  /// Gives a ticket for the next call that dtest makes on this thread.
  std::uint64_t (*expect_own_call)();
  /// The choice is known from the call's launch, for the next few thousand calls. Any thread may ask.
  Choice (*choice_of)(std::uint64_t ticket);
  /// Publishes the test's own calls that the library has not launched.
  void (*flush)();
  /// Whether the library has loaded the profiler.
  bool (*is_live)();
};

/// Null unless the backend has loaded one.
inline const CallProfiler* call_profiler = nullptr;

}  // namespace dtest::monitor
