// How fast the oracle fills and verifies, as a share of a plain copy's speed in the same run.
//
// Usage: gpu_bandwidth [--host] [--quick]
#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <limits>
#include <vector>

#include <fmt/format.h>

#include "device.hpp"
#include "image.hpp"

namespace dtest::gpu {
namespace {

struct Row {
  Dtype dtype;
  Op op;
  Pattern pattern;
};

constexpr auto rows = std::to_array<Row>({{Dtype::int8, Op::sum, Pattern::exact},
                                          {Dtype::bfloat16, Op::sum, Pattern::exact},
                                          {Dtype::int32, Op::sum, Pattern::exact},
                                          {Dtype::float32, Op::sum, Pattern::exact},
                                          {Dtype::int64, Op::sum, Pattern::exact},
                                          {Dtype::float64, Op::sum, Pattern::exact},
                                          {Dtype::float32, Op::prod, Pattern::exact},
                                          {Dtype::float32, Op::max, Pattern::exact},
                                          {Dtype::float32, Op::sum, Pattern::random},
                                          {Dtype::float32, Op::sum, Pattern::special}});

/// The inexact patterns cost more with each rank.
constexpr int ranks = 8;
constexpr int repeats = 5;

/// Complete when it returns, like `Runtime::fill`.
using Copy = std::function<void(void* to, const void* from, std::size_t bytes)>;

/// The best of several runs, as other work can only add time.
double seconds_for(const std::function<void()>& work) {
  using Clock = std::chrono::steady_clock;
  double best = std::numeric_limits<double>::infinity();
  double total = 0;
  for (int run = 0; run < repeats && total < 0.5; ++run) {
    const auto start = Clock::now();
    work();
    const double seconds = std::chrono::duration<double>(Clock::now() - start).count();
    best = std::min(best, seconds);
    total += seconds;
  }
  return best;
}

/// A wrong output takes another path through verify, so the one that is timed has to be right.
void upload_right_output(Runtime& runtime, const oracle::Job& job) {
  std::vector<std::byte> bytes(job.bytes());
  oracle::Job on_host = job;
  on_host.output.data = bytes.data();
  write_right_output(on_host);
  runtime.copy_to_device(job.output.data, bytes.data(), bytes.size());
}

void measure(Runtime& runtime, const Copy& copy, const Row& row, std::size_t bytes) {
  const Image image{oracle::make_recipe(row.dtype, row.op, row.pattern, ranks, 1), 0,
                    bytes / size_of(row.dtype), Layout{}};
  const Memory memory = runtime.allocate(image.bytes());
  const oracle::Job job = image.job_at(memory.data());
  runtime.fill(job);  // Touches every page.
  const double fill = seconds_for([&] { runtime.fill(job); });
  const double plain = seconds_for([&] { copy(job.output.data, job.input.data, bytes); });
  upload_right_output(runtime, job);
  const double verify = seconds_for([&] {
    const oracle::Summary summary = runtime.verify(job);
    if (std::ranges::any_of(summary.regions, [](const oracle::Tally& tally) { return tally.wrong > 0; })) {
      throw Error(fmt::format("verify rejects a right {} output of {}", name(row.pattern), name(row.dtype)));
    }
  });
  const auto rate = [&](double seconds) { return 2 * static_cast<double>(bytes) / seconds / 1e9; };
  fmt::print("{:8} {:9} {:5} {:9.1f} {:9.1f} {:9.1f} {:10.3f} {:12.3f}\n", name(row.pattern), name(row.dtype),
             name(row.op), rate(plain), rate(fill), rate(verify), plain / fill, plain / verify);
}

void measure_all(Runtime& runtime, const Copy& copy, std::size_t bytes) {
  fmt::print(
      "{}\nGB/s over two buffers of {} MiB, as one of {} ranks; best of up to {} calls, each with its wait\n",
      describe_device(runtime, 0), bytes >> 20, ranks, repeats);
  fmt::print("{:8} {:9} {:5} {:>9} {:>9} {:>9} {:>10} {:>12}\n", "pattern", "dtype", "op", "copy", "fill",
             "verify", "fill/copy", "verify/copy");
  for (const Row& row : rows) measure(runtime, copy, row, bytes);
}

bool run(const Flags& flags) {
  // Large, so that the buffers do not stay in a cache.
  const std::size_t mebibytes = has(flags, "--quick") ? 1 : has(flags, "--host") ? 64 : 256;
  if (has(flags, "--host")) {
    const auto host = make_host_runtime();
    host->bind(0, 1);
    measure_all(
        *host, [](void* to, const void* from, std::size_t bytes) { std::memcpy(to, from, bytes); },
        mebibytes << 20);
    return true;
  }
  const auto gpu = open_gpu();
  const auto copy = [&](void* to, const void* from, std::size_t bytes) {
    check_cuda(
        cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, static_cast<cudaStream_t>(gpu->stream(0))),
        "cudaMemcpyAsync");
    check_cuda(cudaStreamSynchronize(static_cast<cudaStream_t>(gpu->stream(0))), "cudaStreamSynchronize");
  };
  measure_all(*gpu, copy, mebibytes << 20);
  return true;
}

}  // namespace
}  // namespace dtest::gpu

int main(int argc, char** argv) {
  return dtest::gpu::run_program(argc, argv, {"--host", "--quick"}, dtest::gpu::run);
}
