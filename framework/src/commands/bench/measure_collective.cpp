#include <deque>
#include <numeric>

#include <dtest/trial.hpp>

#include "commands/bench/loops.hpp"
#include "commands/bench/measure.hpp"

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

}  // namespace

void measure_collective(World& whole, const Target& target, const Point& point, const Method& method,
                        Timing timing) {
  const Call& call = point.call;
  const bool is_own = target.type == Target::Type::own;
  if (is_own && point.issue != Issue{})
    detail::Team::of(whole).context.skip_unsupported("-m, -G, -z and -R are for the library's own calls");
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
  const detail::Attempt attempt = is_own ? target.make() : nullptr;
  const auto make_call = [&](std::size_t index) {
    if (trials.empty()) return world.library_barrier();
    is_own ? attempt(world, trials[index], call) : trials[index].run();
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

}  // namespace dtest::bench
