#include "oracle/diagnosis/samples.hpp"

#include <algorithm>

#include "oracle/oracle.hpp"

namespace dtest::oracle {
namespace {

constexpr u64 segments = 8;
constexpr std::size_t per_segment = 8;
constexpr std::size_t most_samples = 128;
/// A search for examples reads about this many elements at most, however large the buffer is.
constexpr u64 most_searched = u64{1} << 21;

bool scan(const Scene& scene, Region region, u64 first, u64 end, const std::function<bool(u64, u64)>& visit) {
  const Format& format = scene.job.recipe.format;
  std::vector<u64> window(std::min<u64>(4096, end - first));
  for (; first < end; first += window.size()) {
    const u64 count = std::min<u64>(window.size(), end - first);
    scene.download(window.data(), start_of(scene.job, region) + first * format.bytes, count * format.bytes);
    for (u64 i = 0; i < count; ++i) {
      const u64 bits = load(format, window.data(), i);
      if (!expected_in(scene.job, region, first + i).accepts(format, bits) && !visit(first + i, bits))
        return false;
    }
  }
  return true;
}

}  // namespace

Expectation expected_in(const Job& job, Region region, u64 index) {
  return region == output ? expected_output(job, index)
                          : Expectation::exactly(input_at(job.recipe, job.rank, index));
}

bool each_wrong(const Scene& scene, Region region, const std::function<bool(u64, u64)>& visit) {
  const Tally& tally = scene.summary.regions[region];
  return tally.wrong == 0 || scan(scene, region, tally.first(), tally.last + 1, visit);
}

void some_wrong(const Scene& scene, Region region, const std::function<bool(u64, u64)>& visit) {
  const Tally& tally = scene.summary.regions[region];
  if (tally.wrong == 0) return;
  if (scan(scene, region, tally.first(), std::min<u64>(tally.first() + most_searched, tally.last), visit))
    scan(scene, region, tally.last, tally.last + 1, visit);
}

Samples take_samples(const Scene& scene) {
  const Job& job = scene.job;
  const Tally& tally = scene.summary.regions[output];
  const u64 end = tally.last + 1;
  const u64 length = std::max<u64>((end - tally.first()) / segments + 1, per_segment);
  // Of a long range, only the start of each segment is searched, and the last wrong element.
  const u64 thinning = (end - tally.first() - 1) / most_searched + 1;
  Samples samples;
  for (u64 first = tally.first(); first < end && samples.size() < most_samples;) {
    const u64 next = std::min(first + std::min(length, origin_of(job, first).run), end);
    const std::size_t enough = samples.size() + per_segment;
    const auto take = [&](u64 index, u64 bits) {
      samples.push_back({index, bits, expected_output(job, index), origin_of(job, index)});
      return samples.size() < enough;
    };
    const u64 searched = first + (next - first + thinning - 1) / thinning;
    if (scan(scene, output, first, searched, take) && searched < next && next == end)
      scan(scene, output, tally.last, end, take);
    first = next;
  }
  return samples;
}

}  // namespace dtest::oracle
