// Compares the oracle's kernels with the host's oracle, bit for bit. Every verdict on a GPU rests on them.
//
// Usage: gpu_oracle [--quick]
#include <algorithm>
#include <array>
#include <cstdio>
#include <optional>
#include <vector>

#include <fmt/format.h>

#include "comparison.hpp"
#include "core/spelling.hpp"
#include "device.hpp"

namespace dtest::gpu {
namespace {

constexpr std::array rank_counts{1, 2, 3, 8, 13, 64, 1000, oracle::max_ranks};
/// Around a block of threads, and around a block of the host's vectorised loop.
constexpr auto small_counts = std::to_array<u64>({0, 1, 31, 255, 256, 257, 1023, 1025, 2053});
constexpr auto layouts =
    std::to_array<Layout>({{false, 0, 0}, {true, 0}, {false, 1, 0}, {false, 0, 1}, {false, 2, 3}, {true, 3}});
constexpr std::size_t most_shown = 20;

struct Point {
  Dtype dtype;
  Op op;
  Pattern pattern;
  int ranks;
  u64 count;
  std::optional<Layout> layout{};  ///< Or else any.
  Collective collective = Collective::all_reduce;
};

/// dtest launches no more threads than a device can hold at once, which is at most 2048 a multiprocessor.
u64 count_beyond_grid(const CudaRuntime& gpu) {
  cudaDeviceProp properties{};
  check_cuda(cudaGetDeviceProperties(&properties, gpu.current_device()), "cudaGetDeviceProperties");
  return static_cast<u64>(properties.multiProcessorCount) * 2048 + 1021;
}

/// The jobs in which a thread takes 16 bytes at a time: a sum of more than `packs` of those, and each other
/// collective.
void add_packed(std::vector<Point>& points, Dtype dtype, u64 packs) {
  const auto turn = static_cast<std::size_t>(dtype);
  const u64 lanes = 16 / size_of(dtype);
  const auto offset = [](std::size_t elements) { return static_cast<std::uint16_t>(elements); };
  for (const bool in_place : {false, true}) {
    const u64 count = lanes * (turn % 2 == (in_place ? 1 : 0) ? packs : small_counts.back()) + 1 + turn % 3;
    points.push_back(
        {dtype, Op::sum, Pattern::exact, in_place ? 2 : 3, count, Layout{in_place, offset(turn % 3)}});
  }
  for (std::size_t i = 1; i <= static_cast<std::size_t>(Collective::send_recv); ++i) {
    const Layout layout{false, offset((turn + i) % 4), offset((turn / 4 + i) % 3)};
    points.push_back({dtype, Op::sum, Pattern::exact, 4, 300 + turn + i, layout, static_cast<Collective>(i)});
  }
}

/// Every type, op and pattern at every rank count and at the large count; the small counts take turns.
/// A quick plan keeps every type, op and pattern, and lets the rank counts and the large count take turns
/// too.
std::vector<Point> plan(u64 large_count, bool quick) {
  std::vector<Point> points;
  std::size_t turn = 0;
  const auto add = [&](Dtype dtype, Op op, Pattern pattern) {
    ++turn;
    for (std::size_t i = 0; i < rank_counts.size(); ++i) {
      if (quick && i != turn % rank_counts.size()) continue;
      // Skips the counts of 0 and 1 when this is the only point, as they would show too little.
      const std::size_t first = quick && turn % 5 != 0 ? 2 : 0;
      const u64 count = small_counts[first + (turn / 3 + turn + i) % (small_counts.size() - first)];
      points.push_back({dtype, op, pattern, rank_counts[i], count});
    }
    if (!quick || turn % 37 == 0)
      points.push_back({dtype, op, pattern, rank_counts[1 + turn / 3 % 2], large_count});
  };
  for (std::size_t dtype = 0; dtype < dtype_names.size(); ++dtype) {
    for (std::size_t op = 0; op < op_names.size(); ++op) {
      for (std::size_t pattern = 0; pattern < pattern_names.size(); ++pattern) {
        add(static_cast<Dtype>(dtype), static_cast<Op>(op), static_cast<Pattern>(pattern));
      }
    }
    add_packed(points, static_cast<Dtype>(dtype), quick ? small_counts.back() : large_count);
  }
  std::erase_if(points, [](const Point& point) {
    return oracle::why_untestable(point.dtype, point.op, point.ranks, point.pattern).has_value();
  });
  return points;
}

bool compare_all(const Flags& flags) {
  const auto gpu = open_gpu();
  fmt::print("{}\n", describe_device(*gpu, gpu->current_device()));
  const u64 large_count = count_beyond_grid(*gpu);
  const std::vector<Point> points = plan(large_count, has(flags, "--quick"));
  std::size_t failures = 0;
  for (std::size_t index = 0; index < points.size(); ++index) {
    const auto [dtype, op, pattern, ranks, count, given_layout, collective] = points[index];
    const u64 key = mix64(index + 1);
    const Layout layout = given_layout.value_or(layouts[(key >> 8) % layouts.size()]);
    const auto rank = static_cast<u32>((key >> 32) % static_cast<u64>(ranks));
    const Semantics semantics{.keeps_subnormals = (key & 1) != 0, .nan_loses_min_max = (key & 2) != 0};
    const oracle::Recipe recipe = reduces(collective)
                                      ? oracle::make_recipe(dtype, op, pattern, ranks, key, semantics)
                                      : oracle::make_move_recipe(dtype, pattern, ranks, key);
    const Image image{recipe, rank, count, layout, collective};
    const auto difference = compare_oracles(*gpu, image);
    if (!difference || ++failures > most_shown) continue;
    fmt::print("FAILED  {}/{}/dtype={},op={},count={},ranks={},layout={} as rank {}\n  {}\n",
               name(collective), name(pattern), name(dtype), name(op), count, ranks, describe(layout), rank,
               *difference);
    std::fflush(stdout);  // ci/gpu may stop this program before its end.
  }
  fmt::print("{}: {} of {} jobs agree bit for bit, with up to {} elements\n",
             failures == 0 ? "PASSED" : "FAILED", points.size() - failures, points.size(),
             std::ranges::max(points, {}, &Point::count).count);
  return failures == 0;
}

}  // namespace
}  // namespace dtest::gpu

int main(int argc, char** argv) {
  return dtest::gpu::run_program(argc, argv, {"--quick"}, dtest::gpu::compare_all);
}
