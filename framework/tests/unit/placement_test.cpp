#include "job/placement.hpp"

#include "platform/gpu_hardware.hpp"
#include "platform/pool.hpp"
#include "report/console.hpp"
#include "support.hpp"

namespace dtest::testing {
namespace {

/// One host; each rank sees the GPUs that the letters of its text stand for.
std::vector<Probe> seeing(const std::vector<std::string>& lists) {
  std::vector<Probe> probes;
  for (const std::string& list : lists) {
    Probe probe{"node", static_cast<int>(probes.size()), {}, "error 35", true};
    for (const char letter : list)
      probe.devices.push_back({"H100", std::string{letter}, "", 0, letter == 'z' ? 80 : 90});
    probes.push_back(probe);
  }
  return probes;
}

std::string bound(const std::vector<std::string>& lists, Surplus surplus = Surplus::refuse) {
  std::string letters;
  for (const RankInfo& rank : place_job(seeing(lists), {.surplus = surplus}).ranks)
    letters += rank.idle ? "-" : rank.uuid;
  return letters;
}

TEST_SUITE("placement") {
  TEST_CASE("each rank gets a GPU of its own, judged by UUID") {
    CHECK(bound({"abc", "abc", "abc"}) == "abc");
    CHECK(bound({"c", "a", "b"}) == "cab");
    CHECK(bound({"ab", "ba"}) == "ab");
    CHECK(bound({"ab", "a"}) == "ba");
    CHECK(bound({"ab", "ab", "cd", "cd"}) == "abcd");
    CHECK(place_job(seeing({"az", "az"}), {}).compute_capability == 80);
  }

  TEST_CASE("surplus ranks") {
    CHECK(refusal([] { bound({"a", "a"}); }) == Has{"no GPU is left for rank 1: node has 2 ranks and 1 GPU"});
    CHECK(refusal([] { bound({"a", "a"}); }) == Has{"--surplus-ranks share"});
    CHECK(bound({"ab", "ab", "ab"}, Surplus::idle) == "ab-");
    CHECK(bound({"ab", "ab", "ab", "ab"}, Surplus::share) == "abab");
    CHECK(place_job(seeing({"ab", "ab"}), {.surplus = Surplus::share}).notices.all.empty());
    CHECK(refusal([] { place_job(seeing({"a", "a"}), {.surplus = Surplus::idle, .expect_ranks = 2}); }) ==
          Has{"has 1 rank and 1 idle"});
  }

  TEST_CASE("a job beyond the oracle's ranks is refused before it runs") {
    CHECK(refusal([] { place_job(std::vector<Probe>(65'537), {.backend = "mpi"}); }) ==
          Has{"at most 65536 ranks"});
  }

  TEST_CASE("auto takes the host only where no rank has a GPU") {
    std::vector<Probe> probes = seeing({"", ""});
    CHECK(place_job(probes, {}).notices.text() == Has{"NCCL was NOT"});
    CHECK(refusal([&] { place_job(probes, {.backend = "nccl"}); }) ==
          Has{"ranks 0-1: no NVIDIA GPU was found: error 35"});
    CHECK(refusal([] { place_job(seeing({"a", ""}), {}); }) ==
          Has{"only some ranks can use a GPU\nrank 1 (node)"});
    probes[1].hardware = "PCI device 0000:3b:00.0";
    CHECK(refusal([&] { place_job(probes, {}); }) == Has{"present (PCI device 0000:3b:00.0), but error 35"});
    CHECK_FALSE(place_job(probes, {.backend = "mpi"}).on_gpus);
  }

  TEST_CASE("a GPU is found without a driver, and other NVIDIA devices are no GPU") {
    const TemporaryFolder root;
    CHECK(find_nvidia_gpu(root.path).empty());
    root.write("dev/nvidiactl", "");
    root.write("sys/bus/pci/devices/0000:01:00.1/vendor", "0x10de\n");
    root.write("sys/bus/pci/devices/0000:01:00.1/class", "0x040300\n");
    CHECK(find_nvidia_gpu(root.path).empty());
    root.write("sys/bus/pci/devices/0000:01:00.1/class", "0x030200\n");
    CHECK(find_nvidia_gpu(root.path) == "PCI device 0000:01:00.1");
    root.write("dev/nvidia12", "");
    CHECK(find_nvidia_gpu(root.path) == "device node /dev/nvidia12");
  }

  TEST_CASE("the rank table folds") {
    std::vector<RankInfo> ranks(4096);
    for (int rank = 0; rank < 4096; ++rank) {
      ranks[static_cast<std::size_t>(rank)] = {rank, "n" + std::to_string(rank / 8),
                                               rank == 77 ? "A100" : "H100", rank % 8, std::to_string(rank)};
    }
    CHECK(rank_table(ranks) ==
          "  ranks         host                    device\n"
          "  0-76,78-4095  n0 .. n511 (512 hosts)  GPU 0-7: H100\n"
          "  77            n9                      GPU 5: A100");
  }

  TEST_CASE("the pool reuses blocks, gives them up when memory is short, and never reuses a retired one") {
    int held = 0;
    const auto pool = std::make_shared<Pool>(
        [&](std::size_t bytes) { return held < 2 ? (++held, std::malloc(bytes)) : nullptr; },
        [&](void* block) { --held, std::free(block); });
    void* const first = pool->allocate(1000).data();
    CHECK(pool->allocate(900).data() == first);
    CHECK(pool->stats().peak == 1000);
    static_cast<void>(pool->allocate(1 << 20));
    {
      const Memory large = pool->allocate(8 << 20);
      CHECK(held == 1);
      pool->retire_blocks_in_use();
      std::free(large.data());
    }
    CHECK(pool->stats().cached == 0);
    const Memory last = pool->allocate(1);
    CHECK_THROWS_WITH(static_cast<void>(pool->allocate(5)),
                      "out of memory: 5 bytes were asked for, with 1 already in use");
  }
}

}  // namespace
}  // namespace dtest::testing
