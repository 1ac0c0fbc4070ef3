// Kernel and copy records. CUPTI is loaded at first use, so that a program runs without it.

#include <cxxabi.h>
#include <dlfcn.h>

#include <array>
#include <cstdlib>
#include <map>
#include <optional>

#include <cupti_activity.h>
#include <cupti_callbacks.h>
#include <cupti_driver_cbid.h>
#include <cupti_runtime_cbid.h>
#include <fmt/format.h>

#include "monitor/hub.hpp"
#include "util/text.hpp"

namespace dtest::monitor::cupti {
namespace {

constexpr std::size_t buffer_bytes = std::size_t{1} << 20;
constexpr int first_foreign_stream = 100;

// The kind KERNEL would make kernels run one at a time. Records of API calls would hold every poll of a
// stream, so launches are seen through callbacks instead.
constexpr std::array kinds{CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
                           CUPTI_ACTIVITY_KIND_MEMCPY2, CUPTI_ACTIVITY_KIND_MEMSET};
constexpr auto launch_calls = std::to_array<std::pair<CUpti_CallbackDomain, CUpti_CallbackId>>({
    {CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel},
    {CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx},
    {CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000},
    {CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_cudaGraphLaunch_v10000},
    {CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_cudaMemcpyAsync_v3020},
});

/// The loader's own search, then where the toolkit and pip put it relative to the CUDA runtime.
void* open_library() {
  const std::string file = fmt::format("libcupti.so.{}", CUDA_VERSION / 1000);
  if (void* library = dlopen(file.c_str(), RTLD_NOW)) return library;
  const std::string why = dlerror();
  Dl_info runtime{};
  if (dladdr(dlsym(RTLD_DEFAULT, "cudaGetDevice"), &runtime) != 0) {
    const std::string_view path = runtime.dli_fname;
    for (const char* folder :
         {"", "../extras/CUPTI/lib64/", "../../../extras/CUPTI/lib64/", "../../cuda_cupti/lib/"}) {
      const std::string beside = fmt::format("{}{}{}", path.substr(0, path.rfind('/') + 1), folder, file);
      if (void* library = dlopen(beside.c_str(), RTLD_NOW)) return library;
    }
  }
  throw Error(fmt::format("CUPTI cannot be loaded ({}); put its folder in LD_LIBRARY_PATH", why));
}

struct Api {
  void* library = open_library();

  template <class Function>
  Function* find(const char* name) const {
    void* found = dlsym(library, name);
    if (found == nullptr) throw Error(fmt::format("the CUPTI that is loaded has no {}", name));
    return reinterpret_cast<Function*>(found);
  }

// NOLINTNEXTLINE(bugprone-macro-parentheses): `member` is the name that it declares
#define DTEST_CUPTI(member, name) decltype(&(name)) member = find<decltype(name)>(#name)
  DTEST_CUPTI(result_string, cuptiGetResultString);
  DTEST_CUPTI(subscribe, cuptiSubscribe);
  DTEST_CUPTI(unsubscribe, cuptiUnsubscribe);
  DTEST_CUPTI(enable_callback, cuptiEnableCallback);
  DTEST_CUPTI(register_buffers, cuptiActivityRegisterCallbacks);
  DTEST_CUPTI(enable, cuptiActivityEnable);
  DTEST_CUPTI(disable, cuptiActivityDisable);
  DTEST_CUPTI(flush_all, cuptiActivityFlushAll);
  DTEST_CUPTI(next_record, cuptiActivityGetNextRecord);
  DTEST_CUPTI(dropped_records, cuptiActivityGetNumDroppedRecords);
  DTEST_CUPTI(timestamp, cuptiGetTimestamp);
  DTEST_CUPTI(stream_id, cuptiGetStreamIdEx);
#undef DTEST_CUPTI

  void check(CUptiResult result, const char* call) const {
    if (result == CUPTI_SUCCESS) return;
    if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
      throw Error("another profiler or a debugger holds CUPTI");
    const char* text = "unknown";
    result_string(result, &text);
    throw Error(fmt::format("{} failed with CUPTI error {}: {}", call, static_cast<int>(result), text));
  }
};

struct State {
  std::optional<Api> api;
  CUpti_SubscriberHandle subscriber = nullptr;
  std::atomic<bool> on = false;
  std::atomic<std::int64_t> clock_offset = 0;
  std::atomic<std::uint32_t> first_launch = 0;
  std::atomic<std::uint32_t> last_launch = 0;

  std::mutex mutex;  ///< For the rest. Never held in a call of CUPTI, whose callbacks take it.
  std::map<void*, int> numbers_by_handle;
  std::map<std::uint32_t, int> numbers_by_id;
  std::map<std::string_view, std::string_view> kernel_names;
};

State& state() {
  static auto& instance = *new State;
  return instance;
}

thread_local std::uint32_t latest_launch = 0;

std::optional<std::uint32_t> id_of(void* stream) {
  std::uint32_t id = 0;
  if (!state().on || state().api->stream_id(nullptr, static_cast<CUstream>(stream), 0, &id) != CUPTI_SUCCESS)
    return std::nullopt;
  return id;
}

int number_of_id(std::uint32_t id) {
  const std::scoped_lock lock{state().mutex};
  const auto found = state().numbers_by_id.find(id);
  return found != state().numbers_by_id.end() ? found->second
                                              : first_foreign_stream + static_cast<int>(id % (1U << 24));
}

std::string_view kernel_name(const char* mangled) {
  if (mangled == nullptr) return "kernel";
  const std::scoped_lock lock{state().mutex};
  auto& names = state().kernel_names;
  if (const auto found = names.find(mangled); found != names.end()) return found->second;
  // A C name such as "f" would pass for a type.
  const std::unique_ptr<char, void (*)(void*)> plain{
      std::string_view{mangled}.starts_with("_Z") ? abi::__cxa_demangle(mangled, nullptr, nullptr, nullptr)
                                                  : nullptr,
      std::free};
  return names[intern(mangled)] = intern(plain ? plain.get() : mangled);
}

std::string_view copy_name(std::uint8_t direction) {
  switch (direction) {
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOD: return "copy to device";
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOH: return "copy to host";
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOD: return "copy on device";
    case CUPTI_ACTIVITY_MEMCPY_KIND_PTOP: return "copy to peer";
    default: return "copy";
  }
}

template <class Native>
void publish(const Native& native, ActivityKind kind, std::string_view name, std::size_t bytes = 0) {
  if (native.start == 0 || native.end == 0) return count_lost_work(1);  // It had not ended.
  const std::int64_t offset = state().clock_offset;
  publish_work({.kind = kind,
                .name = name,
                .start = static_cast<std::int64_t>(native.start) + offset,
                .end = static_cast<std::int64_t>(native.end) + offset,
                .device_times = true,
                .device = static_cast<int>(native.deviceId),
                .stream = number_of_id(native.streamId),
                .correlation = native.correlationId,
                .bytes = bytes});
}

// These are CUDA 12.0's records. The later ones start with the same fields.
void publish(const CUpti_Activity* record) {
  if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
    const auto& kernel = *reinterpret_cast<const CUpti_ActivityKernel9*>(record);
    publish(kernel, ActivityKind::kernel, kernel_name(kernel.name));
  } else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY) {
    const auto& copy = *reinterpret_cast<const CUpti_ActivityMemcpy5*>(record);
    publish(copy, ActivityKind::copy, copy_name(copy.copyKind), copy.bytes);
  } else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY2) {
    const auto& copy = *reinterpret_cast<const CUpti_ActivityMemcpyPtoP4*>(record);
    publish(copy, ActivityKind::copy, copy_name(copy.copyKind), copy.bytes);
  } else if (record->kind == CUPTI_ACTIVITY_KIND_MEMSET) {
    const auto& set = *reinterpret_cast<const CUpti_ActivityMemset4*>(record);
    publish(set, ActivityKind::copy, "memset", set.bytes);
  }
}

void count_dropped(CUcontext context, std::uint32_t stream) {
  std::size_t dropped = 0;
  if (state().api->dropped_records(context, stream, &dropped) == CUPTI_SUCCESS) count_lost_work(dropped);
}

void give_buffer(std::uint8_t** buffer, std::size_t* size, std::size_t* most_records) {
  *buffer = static_cast<std::uint8_t*>(std::malloc(buffer_bytes));
  *size = *buffer == nullptr ? 0 : buffer_bytes;
  *most_records = 0;
}

void take_buffer(CUcontext context, std::uint32_t stream, std::uint8_t* buffer, std::size_t /*size*/,
                 std::size_t used) {
  CUpti_Activity* record = nullptr;
  CUptiResult result = CUPTI_SUCCESS;
  while (used > 0 && (result = state().api->next_record(buffer, used, &record)) == CUPTI_SUCCESS)
    publish(record);
  if (used > 0 && result != CUPTI_ERROR_MAX_LIMIT_REACHED) count_lost_work(1);  // At least.
  count_dropped(context, stream);
  std::free(buffer);
}

void on_launch(void* /*user*/, CUpti_CallbackDomain domain, CUpti_CallbackId /*call*/, const void* data) {
  if (domain != CUPTI_CB_DOMAIN_DRIVER_API && domain != CUPTI_CB_DOMAIN_RUNTIME_API) return;
  const auto& call = *static_cast<const CUpti_CallbackData*>(data);
  if (call.callbackSite != CUPTI_API_ENTER) return;
  std::uint32_t none = 0;
  state().last_launch = latest_launch = call.correlationId;
  state().first_launch.compare_exchange_strong(none, call.correlationId);
}

/// CUPTI's clock is the wall clock. Of a few readings, the quickest was not interrupted.
void compare_clocks() {
  std::int64_t quickest = INT64_MAX;
  for (int reading = 0; reading < 3; ++reading) {
    std::uint64_t theirs = 0;
    const std::int64_t before = now();
    if (state().api->timestamp(&theirs) != CUPTI_SUCCESS) return;
    const std::int64_t took = now() - before;
    if (took < quickest) state().clock_offset = before + took / 2 - static_cast<std::int64_t>(theirs);
    quickest = std::min(quickest, took);
  }
}

void stop() {
  State& own = state();
  if (!own.on.exchange(false)) return;
  for (const CUpti_ActivityKind kind : kinds) own.api->disable(kind);
  own.api->flush_all(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  own.api->unsubscribe(own.subscriber);
}

void name_stream(void* stream, int number) {
  const auto id = id_of(stream);
  const std::scoped_lock lock{state().mutex};
  state().numbers_by_handle[stream] = number;
  if (id) state().numbers_by_id[*id] = number;
}

std::string start() {
  State& own = state();
  try {
    if (!own.api) own.api.emplace();
    const Api& api = *own.api;
    // First, as it is the call that tells whether CUPTI is free.
    CUpti_SubscriberHandle subscriber = nullptr;
    api.check(api.subscribe(&subscriber, on_launch, nullptr), "cuptiSubscribe");
    own.subscriber = subscriber;
    own.on = true;
    compare_clocks();
    api.check(api.register_buffers(give_buffer, take_buffer), "cuptiActivityRegisterCallbacks");
    for (const auto& [domain, call] : launch_calls)
      api.check(api.enable_callback(1, subscriber, domain, call), "cuptiEnableCallback");
    for (const CUpti_ActivityKind kind : kinds) api.check(api.enable(kind), "cuptiActivityEnable");
  } catch (const Error& error) {
    stop();
    return printable_line(error.what());
  }
  std::unique_lock lock{own.mutex};
  const auto streams = own.numbers_by_handle;
  lock.unlock();
  for (const auto& [stream, number] : streams) name_stream(stream, number);
  return "";
}

void flush(bool forced) {
  const std::uint32_t flags = forced ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED : CUPTI_ACTIVITY_FLAG_NONE;
  if (state().api->flush_all(flags) != CUPTI_SUCCESS && forced) count_lost_work(1);  // At least.
  count_dropped(nullptr, 0);
  if (forced) compare_clocks();
}

void open_window() { state().first_launch.store(0, std::memory_order_relaxed); }

Launches close_window() {
  const std::uint32_t first = state().first_launch;
  const std::uint32_t last = state().last_launch;
  return first == 0 ? Launches{} : Launches{std::min(first, last), std::max(first, last)};
}

int number_of(void* stream) {
  if (const auto id = id_of(stream)) return number_of_id(*id);
  const std::scoped_lock lock{state().mutex};
  const auto found = state().numbers_by_handle.find(stream);
  return found == state().numbers_by_handle.end() ? -1 : found->second;
}

Launches latest_launch_of_this_thread() {
  return state().on ? Launches{latest_launch, latest_launch} : Launches{};
}

}  // namespace

void install() {
  device_tracer.start = start;
  device_tracer.stop = stop;
  device_tracer.flush = flush;
  device_tracer.open_window = open_window;
  device_tracer.close_window = close_window;
  device_tracer.name_stream = name_stream;
  device_tracer.number_of = number_of;
  device_tracer.latest_launch_of_this_thread = latest_launch_of_this_thread;
}

}  // namespace dtest::monitor::cupti
