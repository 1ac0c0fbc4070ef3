#include <dtest/leaks.hpp>

#include <malloc.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>

#include <fmt/format.h>

#include "runner/team.hpp"

namespace dtest {
namespace {

// Caches and pools grow now and then. A leak grows in every stretch.
constexpr int warm_up = 4;
constexpr int stretches = 3;
constexpr int rounds_in_stretch = 3;

struct Resource {
  const char* name;
  double least_growth;  ///< In a round, to count.
  std::function<double()> measure;
};

double entries_in(const char* folder) {
  std::error_code ignored;
  return static_cast<double>(std::distance(std::filesystem::directory_iterator{folder, ignored}, {}));
}

/// glibc counts the small blocks in a thread's cache as in use, and the cache takes dozens of rounds to fill.
/// So it is filled before each reading.
double heap_in_use() {
  for (std::size_t bytes = 24; bytes <= 1032; bytes += 16) {
    std::array<void* volatile, 16> blocks{};
    for (auto& block : blocks) block = std::malloc(bytes);
    for (auto& block : blocks) std::free(block);
  }
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<double>(heap.uordblks + heap.hblkhd);
}

std::vector<Resource> resources(const Services& services) {
  const Runtime& runtime = services.runtime;
  const bool on_device = runtime.has_streams();
  std::vector<Resource> all{{"open files", 1, [] { return entries_in("/proc/self/fd"); }},
                            {"threads", 1, [] { return entries_in("/proc/self/task"); }},
                            {"bytes from Platform::allocate", 1,
                             [&] { return static_cast<double>(runtime.memory_stats().current); }},
                            // A GPU's driver keeps books of its own on the heap.
                            {"bytes of heap", on_device ? 256e3 : 2e3, heap_in_use}};
  if (on_device && !services.shared_devices)
    all.push_back({"bytes of device memory", 64 << 10,
                   [&] { return -static_cast<double>(runtime.available_memory()); }});
  return all;
}

}  // namespace

void check_for_leaks(World& world, const std::function<void()>& round, Place place) {
  detail::CaseContext& context = detail::Team::of(world).context;
  const std::vector<Resource> watched = resources(context.services);
  std::vector<std::array<double, stretches + 1>> readings(watched.size());
  for (std::size_t reading = 0; reading <= stretches; ++reading) {
    for (int left = reading == 0 ? warm_up : rounds_in_stretch; left > 0; --left) round();
    for (std::size_t i = 0; i < watched.size(); ++i) readings[i][reading] = watched[i].measure();
  }
  for (std::size_t i = 0; i < watched.size(); ++i) {
    const auto is_level = [&](double before, double after) {
      return after - before < watched[i].least_growth * rounds_in_stretch;
    };
    if (std::ranges::adjacent_find(readings[i], is_level) != readings[i].end()) continue;
    const double growth = (readings[i].back() - readings[i].front()) / (stretches * rounds_in_stretch);
    context.add(
        {Kind::leak, watched[i].name,
         fmt::format("{}: each round leaks about {:.0f} {}", describe(place), growth, watched[i].name)});
  }
}

}  // namespace dtest
