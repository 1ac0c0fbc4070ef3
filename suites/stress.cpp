#include <algorithm>
#include <deque>
#include <numeric>
#include <random>
#include <thread>

#include <dtest/dtest.hpp>

#include "any_memory.hpp"
#include "real_jobs.hpp"

using namespace dtest;

// Random calls back to back, with nothing between them that would hide a race. Every result is checked.
namespace {

constexpr std::size_t calls_in_sequence = 24;

/// The standard fixes this engine's numbers, and not those of its distributions.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : engine_(seed) {}

  template <class T>
  T below(T limit) {
    return static_cast<T>(engine_() % static_cast<std::uint64_t>(limit));
  }
  template <class T>
  T among(std::initializer_list<T> choices) {
    return std::data(choices)[below(choices.size())];
  }

 private:
  std::mt19937_64 engine_;
};

Call any_call(Dice& dice) {
  Call call{static_cast<Collective>(dice.below(static_cast<int>(Collective::send_recv) + 1)),
            dice.among({Dtype::uint8, Dtype::int32, Dtype::int64, Dtype::float16, Dtype::bfloat16,
                        Dtype::float32, Dtype::float64})};
  if (reduces(call.collective)) call.op = dice.among({Op::sum, Op::sum, Op::prod, Op::min, Op::max});
  return call;
}

/// A small call, or with `bytes` one whose larger buffer has about so many.
void add_trial(World& world, Dice& dice, std::deque<Trial>& trials, std::size_t bytes = 0) {
  Call call = any_call(dice);
  // If the backend has none of so many, the trial skips the case.
  for (int draws = 0; draws < 100 && !CaseHandle{world}.backend_has(call); ++draws) call = any_call(dice);
  // Small and large by turns, so that protocols change from call to call.
  const std::size_t largest = std::size_t{2} << dice.below(18);
  call.count = 1 + dice.below(largest) / static_cast<std::size_t>(world.size());
  if (bytes > 0) {
    const bool whole = call.collective <= Collective::reduce || call.collective == Collective::send_recv;
    call.count = 1 + bytes / size_of(call.dtype) / static_cast<std::size_t>(whole ? 1 : world.size());
  }
  call.root = dice.below(world.size());
  const bool in_place = dice.below(2) == 0 && call.collective != Collective::send_recv &&
                        call.collective != Collective::all_to_all &&
                        call.collective != Collective::all_to_all_v;
  trials.emplace_back(world, call, Pattern::exact,
                      Layout{in_place, dice.below<std::uint16_t>(4), dice.below<std::uint16_t>(4)});
}

/// Now and then this rank falls behind.
void dawdle(Dice& own_dice) {
  if (own_dice.below(4) == 0) std::this_thread::sleep_for(std::chrono::microseconds(own_dice.below(500)));
}

Sweep<int> sequences(const Scope& scope, std::size_t standard) {
  std::vector<int> numbers(scope.level == Level::smoke      ? std::max<std::size_t>(standard / 8, 1)
                           : scope.level == Level::standard ? standard
                                                            : 16 * standard);
  std::iota(numbers.begin(), numbers.end(), 1);
  return axis("sequence", numbers);
}

/// Back to back, and now and then three in a group.
void run_and_verify(World& world, Dice& dice, std::deque<Trial>& trials) {
  Dice own_dice{world.seed() + 1 + static_cast<std::uint64_t>(world.rank())};
  world.queue([&] {
    for (auto next = trials.begin(); next != trials.end();) {
      dawdle(own_dice);
      if (dice.below(4) > 0 || trials.end() - next < 3) {
        next++->run();
      } else {
        world.group([&] { std::for_each_n(next, 3, [](const Trial& trial) { trial.run(); }); });
        next += 3;
      }
    }
  });
  for (Trial& trial : trials) trial.verify();
}

}  // namespace

DTEST_SWEEP("random calls",
            in_any_memory(sequences(scope, 16) * edge_group_sizes * spread(all_modes), scope)) {
  Dice dice{world.seed()};
  std::deque<Trial> trials;
  while (trials.size() < calls_in_sequence) add_trial(world, dice, trials);
  run_and_verify(world, dice, trials);
}

// Large calls take other protocols and load the links. Each of the three is at most half the one before.
DTEST_SWEEP("large calls among small ones", in_any_memory(sequences(scope, scope.on_gpus ? 16 : 4), scope)) {
  std::size_t bytes = std::size_t{world.platform().name() == "host" ? 16U : 128U} << 20;
  world.require_memory(4 * bytes);
  Dice dice{world.seed()};
  std::deque<Trial> trials;
  for (int large = 0; large < 3; ++large) {
    add_trial(world, dice, trials, bytes / 2 + dice.below(bytes / 2));
    bytes >>= 1 + dice.below(3);
    for (int small = dice.below(4); small >= 0; --small) add_trial(world, dice, trials);
  }
  run_and_verify(world, dice, trials);
}

// A library that reuses its staging buffers too soon mixes such calls up.
DTEST_SWEEP("one call over and over",
            in_any_memory(counts(1, 1021, scope.level == Level::smoke ? 8193 : 65'537) *
                              spread(edge_group_sizes) * all_modes,
                          scope)) {
  Dice own_dice{world.seed() + static_cast<std::uint64_t>(world.rank())};
  std::deque<Trial> trials;
  while (trials.size() < calls_in_sequence)
    trials.emplace_back(world, AllReduce{Dtype::float32, Op::sum, std::get<0>(point)});
  world.queue([&] {
    for (const Trial& trial : trials) {
      dawdle(own_dice);
      trial.run();
    }
  });
  for (Trial& trial : trials) trial.verify();
}

// Each collective's own suite makes as many calls of that one, on three ranks.
DTEST_SWEEP("many calls of all kinds", real_jobs::long_runs(Collective::all_reduce, scope.ranks),
            from_level(Level::standard), one_algorithm{}) {
  std::vector kinds{Collective::all_reduce};
  for (const Collective other :
       {Collective::broadcast, Collective::reduce, Collective::all_gather, Collective::reduce_scatter,
        Collective::all_to_all, Collective::all_to_all_v, Collective::gather, Collective::scatter}) {
    if (CaseHandle{world}.backend_has({other, Dtype::int32})) kinds.push_back(other);
  }
  real_jobs::check_many_calls(world, kinds, std::get<0>(point));
}
