#include "commands/bench/measure.hpp"

#include <algorithm>
#include <deque>
#include <numeric>
#include <span>

#include <fmt/format.h>

#include <dtest/trial.hpp>

#include "commands/bench/loops.hpp"
#include "util/hash.hpp"
#include "util/poll.hpp"

namespace dtest::bench {
namespace {

/// A registration lasts as long as its communicator, so it takes one that ends with the case.
std::unique_ptr<World> copy_of(World& world) {
  std::vector<int> ranks(static_cast<std::size_t>(world.size()));
  std::iota(ranks.begin(), ranks.end(), 0);
  return world.subgroup(ranks);
}

void register_buffers(World& world, const Trial& trial, bool in_place) {
  const View input = trial.input();
  const View output = trial.output();
  if (!in_place || input.count >= output.count) world.register_buffer(input);
  if (!in_place || input.count < output.count) world.register_buffer(output);
}

u64 bytes_sent(const Trial& trial) {
  u64 count = 0;
  for (const Block& block : trial.sent()) count += block.count;
  return count * size_of(trial.input().dtype);
}

void measure_collective(World& whole, const Target& target, const Point& point, const Method& method,
                        Timing timing) {
  const Call& call = point.call;
  const bool is_own = target.type == Target::Type::own;
  std::deque<Trial> trials;  // Those of each set, and then the last call's. They outlive a registration.
  const std::unique_ptr<World> made = point.issue.registered ? copy_of(whole) : nullptr;
  World& world = made ? *made : whole;
  detail::Team& team = detail::Team::of(world);
  const Step step{"the timed calls", call};
  const u64 bytes = timing.bytes = size_of_call(call, point.ranks);
  timing.bus_factor = bus_factor(call.collective, point.ranks);
  Sampler sampler{team, method, step, std::move(timing)};

  const std::size_t width = std::max<u64>(point.issue.grouped, 1);
  const std::size_t sets = buffer_sets(point, method, team.context.services.runtime.has_streams());
  while (call.collective != Collective::barrier && trials.size() <= sets * width) {
    trials.emplace_back(world, call, made ? Allocator::library : Allocator::platform, Pattern::exact,
                        point.layout);
    if (made) register_buffers(world, trials.back(), point.layout.in_place);
  }
  const auto own_call = is_own ? target.subject->make(world, call, point.layout) : nullptr;
  const auto make_call = [&](std::size_t index) {
    if (trials.empty()) return world.library_barrier();
    is_own ? own_call(trials[index]) : trials[index].run();
  };
  const Turn turn = [&](std::size_t set) {
    const auto calls = [&] {
      // The last turn borrows from set 0 for all but its last call.
      for (std::size_t index = 0; index < width; ++index)
        make_call(set < sets ? set * width + index : index + 1 < width ? index : sets * width);
    };
    point.issue.grouped > 0 ? world.group(calls) : calls();
  };
  const auto verify_sets = [&] {
    for (std::size_t index = 0; index + 1 < trials.size(); ++index)
      sampler.check([&] { trials[index].verify(); });
  };

  for (u64 check = 0; check < method.checks; ++check) {
    for (std::size_t index = 0; check > 0 && index + 1 < trials.size(); ++index) trials[index].renew();
    for (std::size_t set = 0; set < sets; ++set) turn(set);
    verify_sets();
  }
  if (made && !trials.empty()) {
    // NCCL maps a registered buffer into its peers in the first call that uses it, which must not be timed.
    for (std::size_t set = 0; set <= sets; ++set) turn(set);
    trials.back().renew();
  }
  sampler.sample(*(is_own ? own_loop(team, turn, sets) : library_loop(team, step, point.issue, turn, sets)));
  if (!point.layout.in_place) verify_sets();  // In place, each call has fed on the one before.
  if (!trials.empty()) sampler.check([&] { trials.back().verify(); });
  sampler.finish(call.collective == Collective::all_to_all_v ? bytes_sent(trials.front()) : bytes);
}

void measure_operation(World& world, const Target& target, const Point& point, const Method& method,
                       Timing timing) {
  detail::Team& team = detail::Team::of(world);
  int timings = 0;
  Bench bench{point.call.dtype, point.call.count, size_of_call(point.call, point.ranks),
              target.is_operation() ? 1 : bus_factor(point.call.collective, point.ranks)};
  bench.timer = [&](const Bench& own, const std::function<void()>& operation,
                    const std::function<void()>& check) {
    if (++timings > 1) throw Error("a benchmark may call bench.time only once in a case");
    Method used = method;
    if (!check) used.checks = 0;
    if (target.is_operation()) timing.covered = static_cast<bool>(check);
    timing.bytes = own.bytes;
    timing.bus_factor = own.bus_factor;
    Sampler sampler{team, used, {"the timed operation"}, timing};
    team.context.checks_waived = !check;
    for (u64 done = 0; done < used.checks; ++done) {
      operation();
      sampler.check(check);
    }
    sampler.sample(*own_loop(team, [&](std::size_t) { operation(); }, 1));
    sampler.check(check);
    sampler.finish(own.bytes);
  };
  target.subject->body(world, bench, point.call, point.layout);
  if (timings == 0) throw Error("the benchmark never called bench.time");
}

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

void measure_copy(World& world, const Target& target, const Point& point, const Method& method,
                  Timing timing) {
  detail::Team& team = detail::Team::of(world);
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

}  // namespace

void measure(World& world, const Target& target, const Point& point, const Method& method, Timing timing) {
  if (!target.allows(point.issue))
    detail::Team::of(world).context.skip_unsupported("-m, -G, -z and -R are for the library's own calls");
  const bool has_body = target.subject != nullptr && target.subject->body;
  (target.is_copy() ? measure_copy
   : has_body       ? measure_operation
                    : measure_collective)(world, target, point, method, std::move(timing));
}

}  // namespace dtest::bench
