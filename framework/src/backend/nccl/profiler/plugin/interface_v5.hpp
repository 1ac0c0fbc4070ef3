// The part of version 5 of NCCL's profiler interface that dtest uses. NCCL installs no header for it.
#pragma once

#include <cstddef>
#include <cstdint>

namespace dtest::nccl_v5 {

/// The types of events, and the bits of the mask that asks for them.
enum Event : int {
  group = 1 << 0,
  collective_launch = 1 << 1,
  message_launch = 1 << 2,
  group_call = 1 << 8,
  collective_call = 1 << 9,
  message_call = 1 << 10,
};

struct CollectiveCall {
  const char* function;
  std::size_t count;
  const char* dtype;
  int root;
  void* stream;
  bool captured;
};

struct MessageCall {
  const char* function;
  std::size_t count;
  const char* dtype;
  void* stream;
  bool captured;
};

struct CollectiveLaunch {
  std::uint64_t sequence;
  const char* function;
  const void* input;
  void* output;
  std::size_t count;
  int root;
  const char* dtype;
  std::uint8_t channels;
  std::uint8_t warps;
  const char* algorithm;
  const char* protocol;
  void* group;
};

struct MessageLaunch {
  const char* function;
  void* buffer;
  const char* dtype;
  std::size_t count;
  int peer;
  std::uint8_t channels;
  void* group;
};

struct Descriptor {
  std::uint64_t type;
  void* parent;  ///< Of a launch: the handle that the plugin gave its call.
  int rank;
  union {
    CollectiveLaunch collective_launch;
    MessageLaunch message_launch;
    CollectiveCall collective_call;
    MessageCall message_call;
  };
};

/// Each function returns an ncclResult_t.
struct Plugin {
  const char* name;
  int (*init)(void** context, std::uint64_t id, int* mask, const char* name, int hosts, int ranks, int rank,
              void* logger);
  int (*start_event)(void* context, void** handle, Descriptor* descriptor);
  int (*stop_event)(void* handle);
  int (*record_event_state)(void* handle, int state, void* arguments);
  int (*finalize)(void* context);
};

}  // namespace dtest::nccl_v5
