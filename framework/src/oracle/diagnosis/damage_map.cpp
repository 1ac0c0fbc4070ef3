#include "oracle/diagnosis/damage_map.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "oracle/oracle.hpp"

namespace dtest::oracle {
namespace {

constexpr u64 most_stretches = 64;
// A longer stretch than these windows cover is sampled.
constexpr u64 windows = 4;
constexpr u64 window_elements = 256;

struct Stretch {
  u64 length = 0;
  u64 read = 0;
  u64 wrong = 0;   ///< Among those that were read.
  u64 others = 0;  ///< Not read, but known to be wrong.
};

/// Where part `index` of `parts` begins.
u64 boundary(u64 length, u64 index, u64 parts) {
  return length / parts * index + length % parts * index / parts;
}

Stretch read_stretch(const Scene& scene, u64 first, u64 length, const std::set<u64>& known) {
  const auto count_known = [&](u64 from, u64 count) {
    return static_cast<u64>(std::distance(known.lower_bound(from), known.lower_bound(from + count)));
  };
  const Format& format = scene.job.recipe.format;
  Stretch stretch{.length = length, .others = count_known(first, length)};
  const u64 parts = length > window_elements ? windows : 1;
  for (u64 part = 0; part < parts; ++part) {
    const u64 from = first + boundary(length, part, parts);
    const u64 count = std::min(window_elements, first + boundary(length, part + 1, parts) - from);
    std::array<u64, window_elements> window{};
    scene.download(window.data(), start_of(scene.job, output) + from * format.bytes, count * format.bytes);
    u64 wrong = 0;
    for (u64 i = 0; i < count; ++i) {
      if (!expected_output(scene.job, from + i).accepts(format, load(format, window.data(), i))) ++wrong;
    }
    stretch.read += count;
    stretch.wrong += std::max(wrong, count_known(from, count));  // A late write may have mended some.
    stretch.others -= count_known(from, count);
  }
  return stretch;
}

char symbol(const Stretch& stretch, bool all_were_found) {
  const u64 wrong = stretch.wrong + stretch.others;
  const auto eighths = [&](char one, u64 of) {
    return static_cast<char>(one + static_cast<int>((8 * wrong - 1) / of));
  };
  if (stretch.read < stretch.length && !all_were_found)
    return wrong == 0 ? '?' : eighths('a', stretch.read + stretch.others);
  if (wrong == 0) return '.';
  return wrong == stretch.length ? '#' : eighths('1', stretch.length);
}

}  // namespace

std::string map_damage(const Scene& scene, const Samples& samples) {
  const Tally& tally = scene.summary.regions[output];
  const u64 length = tally.last + 1 - tally.first();
  if (tally.wrong == length) return "#";

  std::set<u64> known{tally.first(), tally.last};
  for (const Sample& sample : samples) known.insert(sample.index);
  const u64 parts = std::min(length, most_stretches);
  std::vector<Stretch> stretches;
  u64 found = 0;
  for (u64 part = 0; part < parts; ++part) {
    const u64 from = boundary(length, part, parts);
    stretches.push_back(
        read_stretch(scene, tally.first() + from, boundary(length, part + 1, parts) - from, known));
    found += stretches.back().wrong + stretches.back().others;
  }
  std::string map;
  for (const Stretch& stretch : stretches) map += symbol(stretch, found == tally.wrong);
  return map;
}

}  // namespace dtest::oracle
