#include <algorithm>
#include <random>
#include <set>

#include <dtest/dtest.hpp>

using namespace dtest;

DTEST_CASE("describes its devices", one_algorithm{}) {
  const Platform& platform = world.platform();
  REQUIRE(platform.available());
  std::set<std::string> uuids;
  for (int device = 0; device < platform.device_count(); ++device) {
    const DeviceProperties properties = platform.properties(device);
    INFO("device ", device);
    CHECK_FALSE(properties.name.empty());
    CHECK(properties.memory_bytes > 0);
    CHECK(uuids.insert(properties.uuid).second);
    CHECK((properties.compute_capability > 0) == (platform.name() == "cuda"));
  }
  CHECK(platform.available_memory() <= platform.properties(platform.current_device()).memory_bytes);
  CHECK_THROWS_AS(static_cast<void>(platform.properties(platform.device_count())), const Error&);
}

// Only its own device is selected, as selecting another would take memory from that one's rank.
DTEST_CASE("keeps its device", one_algorithm{}) {
  Platform& platform = world.platform();
  const int own = platform.current_device();
  CHECK_THROWS_AS(DeviceGuard(platform, platform.device_count()), const Error&);
  CHECK(platform.current_device() == own);
}

// Above 1 MiB, a copy to or from a GPU goes in pieces.
DTEST_SWEEP("copies there, across and back",
            counts(0, 1, 4097, 1'048'576, 3'000'017) * axis("offset", {0, 1}), one_algorithm{}) {
  const auto [count, offset] = point;
  std::mt19937_64 random{world.seed() + static_cast<std::uint64_t>(world.rank())};
  std::vector<std::uint8_t> values(count + 2);
  std::ranges::generate(values, [&] { return static_cast<std::uint8_t>(random()); });
  std::vector<std::uint8_t> expected(count + 2, 0xa5);
  const auto from = world.upload(values);
  const auto to = world.upload(expected);

  world.copy(from.view().part(static_cast<std::size_t>(offset), count), to.view().part(1, count));
  std::copy_n(values.begin() + offset, count, expected.begin() + 1);
  CHECK(world.download(to) == expected);
  CHECK(world.download(from) == values);
}

DTEST_CASE("counts its memory", one_algorithm{}) {
  constexpr std::size_t bytes = 3'000'017;
  Platform& platform = world.platform();
  platform.empty_cache();
  platform.reset_peak_memory();
  const MemoryStats before = platform.memory_stats();
  CHECK(before.cached == 0);
  CHECK(before.peak == before.current);
  {
    const Memory block = platform.allocate(bytes);
    CHECK(reinterpret_cast<std::uintptr_t>(block.data()) % 256 == 0);
    CHECK(platform.memory_stats().current == before.current + bytes);
  }
  const MemoryStats after = platform.memory_stats();
  CHECK(after.current == before.current);
  CHECK(after.peak == before.current + bytes);
  CHECK(after.cached >= bytes);
  CHECK_THROWS_AS(static_cast<void>(platform.allocate(std::size_t{1} << 50)), const Error&);
}
