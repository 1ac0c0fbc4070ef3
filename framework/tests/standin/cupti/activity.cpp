// CUPTI's activity records and launch callbacks.

#include <cupti_activity.h>
#include <cupti_callbacks.h>
#include <cupti_driver_cbid.h>
#include <cupti_runtime_cbid.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <set>
#include <utility>
#include <vector>

#include "common/complain.hpp"
#include "cudart/devices.hpp"
#include "cudart/streams.hpp"
#include "cudart/tracing.hpp"

namespace standin {
namespace {

union Record {
  CUpti_ActivityKernel9 kernel;
  CUpti_ActivityMemcpy5 copy;
  CUpti_ActivityMemset4 set;
};

struct Entry {
  DeviceWork work;
  int device;
  std::uint32_t stream;
  std::uint32_t correlation;
  std::uint64_t start = 0;
  std::uint64_t end = 0;
};

struct Cupti {
  std::mutex mutex;
  CUpti_CallbackFunc subscriber = nullptr;
  void* user = nullptr;
  std::set<std::pair<CUpti_CallbackDomain, CUpti_CallbackId>> callbacks;
  std::set<CUpti_ActivityKind> kinds;
  CUpti_BuffersCallbackRequestFunc request = nullptr;
  CUpti_BuffersCallbackCompleteFunc complete = nullptr;
  std::vector<std::shared_ptr<Entry>> entries;
  std::set<std::string> names;
  std::size_t dropped = 0;
};

Cupti& cupti() {
  static auto& instance = *new Cupti;
  return instance;
}

bool is_set_to(std::string_view trouble) {
  const char* text = std::getenv("STANDIN_CUPTI");
  const std::string_view value = text == nullptr ? "" : text;
  if (!value.empty() && value != "busy" && value != "drop") {
    complain("STANDIN_CUPTI={} is neither busy nor drop", value);
    std::_Exit(78);
  }
  return value == trouble;
}

std::uint64_t timestamp() {
  return static_cast<std::uint64_t>(
      std::chrono::nanoseconds{std::chrono::system_clock::now().time_since_epoch()}.count());
}

CUpti_ActivityKind kind_of(const DeviceWork& work) {
  return work.kind == DeviceWork::Kind::kernel ? CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL
         : work.kind == DeviceWork::Kind::copy ? CUPTI_ACTIVITY_KIND_MEMCPY
                                               : CUPTI_ACTIVITY_KIND_MEMSET;
}

void launching(ApiCall launch, std::uint32_t correlation) {
  std::pair<CUpti_CallbackDomain, CUpti_CallbackId> call{CUPTI_CB_DOMAIN_RUNTIME_API, 0};
  switch (launch) {
    case ApiCall::kernel: call.second = CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000; break;
    case ApiCall::graph: call.second = CUPTI_RUNTIME_TRACE_CBID_cudaGraphLaunch_v10000; break;
    case ApiCall::copy: call.second = CUPTI_RUNTIME_TRACE_CBID_cudaMemcpyAsync_v3020; break;
    case ApiCall::driver_kernel:
      call = {CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx};
      break;
    case ApiCall::other: return;
  }
  std::unique_lock lock(cupti().mutex);
  if (!cupti().callbacks.contains(call)) return;
  const auto subscriber = cupti().subscriber;
  void* user = cupti().user;
  lock.unlock();
  for (const auto site : {CUPTI_API_ENTER, CUPTI_API_EXIT}) {
    const CUpti_CallbackData data{.callbackSite = site, .correlationId = correlation};
    subscriber(user, call.first, call.second, &data);
  }
}

Step enqueueing(const DeviceWork& work, int device, std::uint32_t stream, std::uint32_t correlation,
                Step step) {
  const std::lock_guard lock(cupti().mutex);
  if (!cupti().kinds.contains(kind_of(work))) return step;
  const auto entry = std::make_shared<Entry>(Entry{work, device, stream, correlation});
  cupti().entries.push_back(entry);
  return [entry, step = std::move(step), start = std::uint64_t{0}]() mutable {
    if (start == 0) start = timestamp();
    if (!step()) return false;
    const std::lock_guard ending(cupti().mutex);
    entry->start = start;
    entry->end = timestamp();
    return true;
  };
}

constexpr Tracer tracer{launching, enqueueing};

Record record_of(const Entry& entry) {
  Record record;
  std::memset(&record, 0, sizeof record);
  const auto fill = [&](auto& native) -> auto& {
    native.kind = kind_of(entry.work);
    native.start = entry.start;
    native.end = entry.end;
    native.deviceId = static_cast<std::uint32_t>(entry.device);
    native.streamId = entry.stream;
    native.correlationId = entry.correlation;
    return native;
  };
  if (entry.work.kind == DeviceWork::Kind::kernel) {
    fill(record.kernel).name = cupti().names.insert(entry.work.name).first->c_str();
  } else if (entry.work.kind == DeviceWork::Kind::set) {
    fill(record.set).bytes = entry.work.bytes;
  } else {
    const cudaMemcpyKind direction = entry.work.direction;
    fill(record.copy).bytes = entry.work.bytes;
    record.copy.copyKind = direction == cudaMemcpyHostToDevice     ? CUPTI_ACTIVITY_MEMCPY_KIND_HTOD
                           : direction == cudaMemcpyDeviceToHost   ? CUPTI_ACTIVITY_MEMCPY_KIND_DTOH
                           : direction == cudaMemcpyDeviceToDevice ? CUPTI_ACTIVITY_MEMCPY_KIND_DTOD
                                                                   : CUPTI_ACTIVITY_MEMCPY_KIND_HTOH;
  }
  return record;
}

/// The latest first, as CUPTI promises no order.
std::vector<Record> take_records(bool forced) {
  const std::lock_guard lock(cupti().mutex);
  auto& entries = cupti().entries;
  std::vector<Record> records;
  if (!forced && std::ranges::any_of(entries, [](const auto& entry) { return entry->end == 0; }))
    return records;
  for (; !entries.empty(); entries.pop_back()) records.push_back(record_of(*entries.back()));
  if (!records.empty() && is_set_to("drop")) {
    records.pop_back();
    ++cupti().dropped;
  }
  return records;
}

}  // namespace
}  // namespace standin

using namespace standin;

CUptiResult cuptiGetResultString(CUptiResult /*result*/, const char** text) {
  *text = "an error of the stand-in";
  return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback, void* user) {
  const std::lock_guard lock(cupti().mutex);
  if (cupti().subscriber != nullptr || is_set_to("busy"))
    return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  cupti().subscriber = callback;
  cupti().user = user;
  *handle = reinterpret_cast<CUpti_SubscriberHandle>(&cupti());
  set_tracer(&tracer);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle handle) {
  const std::lock_guard lock(cupti().mutex);
  if (handle == nullptr || cupti().subscriber == nullptr) misuse("cuptiUnsubscribe without a subscription");
  cupti().subscriber = nullptr;
  cupti().callbacks.clear();
  if (cupti().kinds.empty()) set_tracer(nullptr);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain,
                                CUpti_CallbackId call) {
  const std::lock_guard lock(cupti().mutex);
  if (handle == nullptr || cupti().subscriber == nullptr) return CUPTI_ERROR_INVALID_PARAMETER;
  cupti().callbacks.erase({domain, call});
  if (enable != 0) cupti().callbacks.emplace(domain, call);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  if (is_set_to("busy")) misuse("cuptiActivityRegisterCallbacks takes the records from another profiler");
  cupti().request = request;
  cupti().complete = complete;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  if (kind == CUPTI_ACTIVITY_KIND_KERNEL) misuse("the activity kind KERNEL makes kernels run one at a time");
  const std::lock_guard lock(cupti().mutex);
  cupti().kinds.insert(kind);
  set_tracer(&tracer);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
  const std::lock_guard lock(cupti().mutex);
  cupti().kinds.erase(kind);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t flags) {
  if (cupti().request == nullptr) return CUPTI_ERROR_INVALID_OPERATION;
  const std::vector<Record> records = take_records((flags & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED) != 0);
  for (std::size_t done = 0; done < records.size();) {
    std::uint8_t* buffer = nullptr;
    std::size_t size = 0;
    std::size_t most = 0;
    cupti().request(&buffer, &size, &most);
    if (size < sizeof(Record) || reinterpret_cast<std::uintptr_t>(buffer) % 8 != 0)
      misuse("a buffer for activity records is too small, or not aligned to 8 bytes");
    const std::size_t count = std::min(size / sizeof(Record), records.size() - done);
    std::memcpy(buffer, &records[done], count * sizeof(Record));
    done += count;
    cupti().complete(nullptr, 0, buffer, size, count * sizeof(Record));
  }
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t* buffer, size_t used, CUpti_Activity** record) {
  std::uint8_t* next =
      *record == nullptr ? buffer : reinterpret_cast<std::uint8_t*>(*record) + sizeof(Record);
  if (next >= buffer + used) return CUPTI_ERROR_MAX_LIMIT_REACHED;
  *record = reinterpret_cast<CUpti_Activity*>(next);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext /*context*/, uint32_t /*stream*/, size_t* dropped) {
  const std::lock_guard lock(cupti().mutex);
  *dropped = std::exchange(cupti().dropped, 0);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetTimestamp(uint64_t* time) {
  *time = timestamp();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetStreamIdEx(CUcontext /*context*/, CUstream stream, uint8_t /*per_thread*/, uint32_t* id) {
  *id = id_of(*use_stream(stream, current_device(), "cuptiGetStreamIdEx"));
  return CUPTI_SUCCESS;
}
