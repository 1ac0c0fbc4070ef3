// One adapter for each kernel: it names the argument types and says which of them are device pointers.

#include "kernels/kernels.hpp"

#include "common/settings.hpp"
#include "cudart/memory.hpp"
#include "kernels/device_shim.hpp"
#include "oracle/host.hpp"

// NOLINTBEGIN(bugprone-suspicious-include)
#include "kernels/probe.cu"
#include "platform/cuda/kernels.cu"
// NOLINTEND(bugprone-suspicious-include)

namespace standin {
namespace {

template <class T>
T argument(void** arguments, int index) {
  return *static_cast<const T*>(arguments[index]);
}

/// Swaps a device pointer for the bytes behind it. False, with a sticky error raised, if it is bad.
template <class T>
bool translate(T*& pointer, std::size_t size, std::size_t alignment, const Launch& launch, const char* what) {
  pointer = reinterpret_cast<T*>(device_access(pointer, size, alignment, launch.device, what));
  return pointer != nullptr;
}

using dtest::oracle::Job;
using dtest::oracle::Summary;

/// The kernels also touch the guards, so those too must lie within the allocation.
bool translate(Job& job, const Launch& launch, const char* what) {
  constexpr std::size_t guard = dtest::oracle::guard_bytes;
  const Job given = job;
  for (const auto region : {dtest::oracle::input, dtest::oracle::output}) {
    std::byte*& data = region == dtest::oracle::input ? job.input.data : job.output.data;
    if (data == nullptr) continue;
    data -= guard;
    if (!translate(data, bytes_beside(given, region) + 2 * guard, job.recipe.format.bytes, launch, what))
      return false;
    data += guard;
  }
  return true;
}

/// The host's oracle gives the same bits many times faster.
bool is_left_to_host(const Job& job) { return job.elements() > settings().kernel_elements; }

// These two have their helpers inlined, as on a GPU. For the kernels of packs that would take minutes to
// compile.
[[gnu::flatten]] void fill_inlined(Job job) { dtest_fill(job); }
[[gnu::flatten]] void verify_inlined(Job job, Summary* summary) { dtest_verify(job, summary); }

template <void (*Run)(Job)>
std::function<void()> fill(const Launch& launch, void** arguments) {
  return [launch, job = argument<Job>(arguments, 0)]() mutable {
    if (!translate(job, launch, "dtest_fill's buffer with its guards")) return;
    if (is_left_to_host(job)) return dtest::oracle::fill_on_host(job);
    for_each_thread(launch, [&] { Run(job); });
  };
}

template <void (*Run)(Job, Summary*)>
std::function<void()> verify(const Launch& launch, void** arguments) {
  return [launch, job = argument<Job>(arguments, 0), summary = argument<Summary*>(arguments, 1)]() mutable {
    if (!translate(job, launch, "dtest_verify's buffer with its guards")) return;
    if (!translate(summary, sizeof(Summary), alignof(Summary), launch, "dtest_verify's summary")) return;
    if (!is_left_to_host(job)) return for_each_thread(launch, [&] { Run(job, summary); });
    *summary = dtest::oracle::verify_on_host(job);
    summary->checked = job.elements();
  };
}

std::function<void()> probe(const Launch& launch, void** arguments) {
  return [launch, data = argument<unsigned long long*>(arguments, 0),
          count = argument<unsigned>(arguments, 1)]() mutable {
    if (!translate(data, count * sizeof *data, sizeof *data, launch, "standin_probe")) return;
    for_each_thread(launch, [&] { standin_probe(data, count); });
  };
}

}  // namespace

Kernel find_kernel(std::string_view name) {
  if (name == "dtest_fill") return fill<fill_inlined>;
  if (name == "dtest_fill_packs") return fill<dtest_fill_packs>;
  if (name == "dtest_verify") return verify<verify_inlined>;
  if (name == "dtest_verify_packs") return verify<dtest_verify_packs>;
  if (name == "standin_probe") return probe;
  return nullptr;
}

}  // namespace standin
