// How fast the oracle fills and verifies, as a share of a plain copy's speed in the same run.
//
// Usage: gpu_bandwidth [--host] [--quick]
#include <algorithm>
#include <chrono>
#include <cstring>
#include <limits>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/spelling.hpp"
#include "device.hpp"
#include "image.hpp"
#include "oracle/oracle.hpp"

namespace dtest::gpu {
namespace {

struct Row {
  Dtype dtype;
  Op op = Op::sum;
  Pattern pattern = Pattern::exact;
  Collective collective = Collective::all_reduce;
  Layout layout{};
  bool has_target = false;
};

/// Of a device copy's speed, for the exact sum of every type.
constexpr double target = 0.7;

std::vector<Row> rows() {
  std::vector<Row> all;
  all.reserve(dtype_names.size());
  for (std::size_t dtype = 0; dtype < dtype_names.size(); ++dtype)
    all.push_back({.dtype = static_cast<Dtype>(dtype), .has_target = true});
  for (const Dtype dtype : {Dtype::int8, Dtype::bfloat16, Dtype::float32}) {
    all.insert(all.end(), {{.dtype = dtype, .layout = {false, 1, 3}},
                           {.dtype = dtype, .collective = Collective::broadcast},
                           {dtype, Op::max}});
  }
  all.insert(all.end(), {{Dtype::float32, Op::prod},
                         {Dtype::float32, Op::sum, Pattern::random},
                         {Dtype::float32, Op::sum, Pattern::special}});
  return all;
}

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
  const oracle::Recipe& recipe = job.recipe;
  if (is_swar(recipe) && recipe.rule == oracle::Rule::sum) {
    // By whole words, as single elements would take most of this program's time.
    oracle::visit_swar<oracle::SwarSum>(recipe.format, [&](auto sum) {
      for (u64 word = 0; word < bytes.size() / 4; ++word) {
        const u32 result = sum.result(recipe, oracle::Site{recipe, word * sum.lanes});
        std::memcpy(&bytes[4 * word], &result, sizeof result);
      }
    });
  } else {
    write_right_output(on_host);
  }
  runtime.copy_to_device(job.output.data, bytes.data(), bytes.size());
}

/// Returns the lesser of fill's and verify's shares of the copy's speed.
double measure(Runtime& runtime, const Copy& copy, const Row& row, std::size_t bytes) {
  const bool moves = !reduces(row.collective);
  const Image image{moves ? oracle::make_move_recipe(row.dtype, row.pattern, ranks, 1)
                          : oracle::make_recipe(row.dtype, row.op, row.pattern, ranks, 1),
                    0, bytes / size_of(row.dtype), row.layout, row.collective};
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
  fmt::print("{:8} {:12} {:5} {:14} {:9.1f} {:9.1f} {:9.1f} {:10.3f} {:12.3f}\n", name(row.pattern),
             name(row.dtype), moves ? "move" : name(row.op), describe(row.layout), rate(plain), rate(fill),
             rate(verify), plain / fill, plain / verify);
  return plain / std::max(fill, verify);
}

/// Returns the types that miss the target.
std::vector<std::string_view> measure_all(Runtime& runtime, const Copy& copy, std::size_t bytes) {
  fmt::print(
      "{}\nGB/s over two buffers of {} MiB, or half as much after the first sum of each type, as one of {} "
      "ranks; best of up to {} calls, each with its wait\n",
      describe_device(runtime, 0), bytes >> 20, ranks, repeats);
  fmt::print("{:8} {:12} {:5} {:14} {:>9} {:>9} {:>9} {:>10} {:>12}\n", "pattern", "dtype", "op", "layout",
             "copy", "fill", "verify", "fill/copy", "verify/copy");
  std::vector<std::string_view> slow;
  for (const Row& row : rows()) {
    if (measure(runtime, copy, row, row.has_target ? bytes : bytes / 2) < target && row.has_target)
      slow.push_back(name(row.dtype));
  }
  return slow;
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
  const std::vector<std::string_view> slow = measure_all(*gpu, copy, mebibytes << 20);
  // A slow oracle is no wrong one, so a miss does not fail the program.
  fmt::print("target, {} of a copy for the exact sum of every type: {}\n", target,
             has(flags, "--quick") ? "not judged with buffers this small"
             : slow.empty()        ? "met"
                                   : fmt::format("MISSED by {}", fmt::join(slow, ", ")));
  return true;
}

}  // namespace
}  // namespace dtest::gpu

int main(int argc, char** argv) {
  return dtest::gpu::run_program(argc, argv, {"--host", "--quick"}, dtest::gpu::run);
}
