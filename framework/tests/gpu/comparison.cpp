#include "comparison.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include <fmt/format.h>

#include "oracle/host.hpp"
#include "oracle/origin.hpp"

namespace dtest::gpu {
namespace {

using oracle::Job;
using oracle::Summary;

class Difference : public Error {
 public:
  using Error::Error;
};

constexpr std::array<std::string_view, oracle::region_count> region_names{
    "output",           "input", "guard before output", "guard after output", "guard before input",
    "guard after input"};

/// Has every field that both sides set, so equal texts mean equal summaries.
std::string describe(const Summary& summary) {
  std::string text = fmt::format("digest {:016x}", summary.digest);
  for (u32 region = 0; region < oracle::region_count; ++region) {
    const oracle::Tally& tally = summary.regions[region];
    if ((tally.wrong | tally.inverted_first | tally.last) == 0) continue;
    text +=
        fmt::format("; {}: {} wrong in {}..{}", region_names[region], tally.wrong, tally.first(), tally.last);
  }
  return text;
}

/// The same image in host memory and on the device. Its methods throw Difference.
class Twins {
 public:
  Twins(Runtime& device, const Image& image)
      : device_(device),
        bytes_(image.bytes(), std::byte{0x5c}),
        memory_(device.allocate(image.bytes())),
        on_host_(image.job_at(bytes_.data())),
        on_device_(image.job_at(memory_.data())) {}

  [[nodiscard]] const Job& host_job() const { return on_host_; }

  void fill() {
    upload();
    oracle::fill_on_host(on_host_);
    device_.fill(on_device_);
    require_same_bytes("fill");
  }

  /// Verifies what the host's image holds now, on both sides.
  Summary verify(std::string_view what) {
    upload();
    const Summary summary = oracle::verify_on_host(on_host_);
    const std::string host = describe(summary);
    const std::string device = describe(device_.verify(on_device_));
    if (host != device) {
      throw Difference(fmt::format("verifying {}:\n    host:   {}\n    device: {}", what, host, device));
    }
    return summary;
  }

  void require_same_bytes(std::string_view after) {
    std::vector<std::byte> copy(bytes_.size());
    device_.copy_to_host(copy.data(), memory_.data(), copy.size());
    if (memcmp(copy.data(), bytes_.data(), copy.size()) == 0) return;
    const auto [host, device] = std::ranges::mismatch(bytes_, copy);
    const bool in_output = &*host >= on_host_.output.data - oracle::guard_bytes && !on_host_.in_place();
    throw Difference(fmt::format(
        "after {}, byte {} of the {} is {:#04x} on the host and {:#04x} on the device", after,
        &*host - (in_output ? on_host_.output : on_host_.input).data, in_output ? "output" : "input",
        std::to_integer<int>(*host), std::to_integer<int>(*device)));
  }

 private:
  void upload() { device_.copy_to_device(memory_.data(), bytes_.data(), bytes_.size()); }

  Runtime& device_;
  std::vector<std::byte> bytes_;
  Memory memory_;
  Job on_host_;
  Job on_device_;
};

/// Two oracles that agree could still both be blind.
void require(bool holds, std::string_view what, const Summary& summary) {
  if (!holds) throw Difference(fmt::format("both sides misjudge {}: {}", what, describe(summary)));
}

/// Moves each element by up to 8 units in the last place, to both sides of where a bound ends. A fused
/// multiply-add or a flushed subnormal on one side would move that end.
void nudge_output(const Job& job) {
  const Format& format = job.recipe.format;
  for (u64 i = 0; i < job.output_count(); ++i) {
    store(format, job.output.data, i, load(format, job.output.data, i) + mix64(i + job.recipe.key0) % 17 - 8);
  }
}

u64 bytes_in(const Job& job, u32 region) {
  if (job.in_place() && (region == oracle::input || region >= oracle::before_input)) return 0;
  return region <= oracle::input ? bytes_beside(job, region) : oracle::guard_bytes;
}

/// Inverts a byte in each half of each region, so that different threads have tallies to merge.
void damage(const Job& job) {
  for (u32 region = 0; region < oracle::region_count; ++region) {
    const u64 bytes = bytes_in(job, region);
    if (bytes == 0) continue;
    std::byte* start = oracle::start_of(job, region);
    start[bytes - 1] = ~start[bytes - 1];
    if (bytes > 1) start[mix64(job.recipe.key1 + region) % (bytes / 2)] ^= std::byte{0xff};
  }
}

void compare(Twins& twins) {
  const Job& job = twins.host_job();
  twins.fill();
  const Summary unwritten = twins.verify("an unwritten output");
  u64 to_write = 0;
  for (u64 i = 0; i < job.output_count(); ++i) to_write += origin_of(job, i).written ? 1U : 0U;
  require(job.in_place() || unwritten.regions[oracle::output].wrong == to_write, "an unwritten output",
          unwritten);

  write_right_output(job);
  const Summary right = twins.verify("a right output");
  require(std::ranges::all_of(right.regions, [](const oracle::Tally& tally) { return tally.wrong == 0; }),
          "a right output", right);

  // A changed output element can stay within its bound, so only the other regions must show it.
  damage(job);
  const Summary damaged = twins.verify("damaged buffers");
  for (u32 region = oracle::input; region < oracle::region_count; ++region) {
    require((damaged.regions[region].wrong > 0) == (bytes_in(job, region) > 0), "damaged buffers", damaged);
  }

  nudge_output(job);
  twins.verify("a nearly right output");
  twins.require_same_bytes("verify");
}

}  // namespace

std::optional<std::string> compare_oracles(Runtime& device, const Image& image) {
  Twins twins{device, image};
  try {
    compare(twins);
  } catch (const Difference& difference) {
    return difference.what();
  }
  return std::nullopt;
}

}  // namespace dtest::gpu
