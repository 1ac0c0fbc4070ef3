#include <algorithm>
#include <span>

#include <fmt/format.h>

#include "commands/bench/measure.hpp"
#include "commands/bench/sampler.hpp"
#include "util/hash.hpp"
#include "util/poll.hpp"

namespace dtest::bench {
namespace {

/// All ranks copy at once, between their devices and pinned memory.
class CopyLoop final : public Loop {
 public:
  CopyLoop(detail::Team& team, bool to_device, std::size_t bytes)
      : team_(team), runtime_(team.context.services.runtime), to_device_(to_device), expected_(bytes) {
    const u64 key = combine(team.key(), static_cast<u64>(team.rank()));
    for (std::size_t index = 0; index < bytes; ++index)
      expected_[index] = static_cast<std::byte>(mix64(key + index / 8) >> index % 8 * 8);
    source_ = holding(expected_, !to_device);
    std::vector<std::byte> poison = expected_;
    for (std::byte& each : poison) each = ~each;
    for (Memory& destination : destinations_) destination = holding(poison, to_device);
  }

  double run(u64 turns, bool is_last) override {
    const ActivityScope activity{team_.context.services.recorder, Activity::device};
    line_up(team_);
    runtime_.start_clock();
    for (u64 turn = 1; turn <= turns; ++turn)
      runtime_.queue_copy(destinations_[is_last && turn == turns ? 1 : 0].data(), source_.data(),
                          expected_.size(), 0);
    runtime_.stop_clock();
    poll([&] { return runtime_.is_idle(); });
    return runtime_.clock_microseconds();
  }

  void verify(bool last) const {
    const auto* copied = static_cast<const std::byte*>(destinations_[last ? 1 : 0].data());
    std::vector<std::byte> fetched(to_device_ ? expected_.size() : 0);
    runtime_.copy_to_host(fetched.data(), copied, fetched.size());
    const std::span<const std::byte> got{to_device_ ? fetched.data() : copied, expected_.size()};
    const auto first = static_cast<std::size_t>(std::ranges::mismatch(got, expected_).in1 - got.begin());
    u64& wrong = team_.context.wrong_elements;
    for (std::size_t index = first; index < got.size(); ++index)
      wrong += got[index] != expected_[index] ? 1 : 0;
    if (wrong == 0) return;
    team_.context.add(
        {Kind::wrong_data, "copy",
         fmt::format("{} of {} bytes are wrong after the copy, the first at {}", wrong, got.size(), first)});
  }

 private:
  [[nodiscard]] Memory holding(const std::vector<std::byte>& bytes, bool on_device) const {
    Memory memory = on_device ? runtime_.allocate(bytes.size()) : runtime_.allocate_pinned(bytes.size());
    if (on_device) runtime_.copy_to_device(memory.data(), bytes.data(), bytes.size());
    if (!on_device) std::ranges::copy(bytes, static_cast<std::byte*>(memory.data()));
    return memory;
  }

  detail::Team& team_;
  Runtime& runtime_;
  bool to_device_;
  std::vector<std::byte> expected_;
  Memory source_;
  std::array<Memory, 2> destinations_;  ///< The second is for the last copy.
};

}  // namespace

void measure_copy(World& world, const Target& target, const Point& point, const Method& method,
                  Timing timing) {
  detail::Team& team = detail::Team::of(world);
  if (point.issue != Issue{})
    team.context.skip_unsupported("-m, -G, -z and -R are for the library's own calls");
  timing.bytes = point.call.count;
  Sampler sampler{team, method, {"a timed copy"}, std::move(timing)};
  CopyLoop loop{team, target.type == Target::Type::to_device, point.call.count};
  if (method.checks > 0) {
    world.barrier();
    loop.run(method.checks, false);
  }
  sampler.sample(loop);
  for (const bool last : {false, true}) sampler.check([&] { loop.verify(last); });
  sampler.finish(point.call.count);
}

}  // namespace dtest::bench
