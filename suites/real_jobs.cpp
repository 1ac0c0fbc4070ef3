#include "real_jobs.hpp"

#include <algorithm>
#include <array>
#include <deque>

namespace real_jobs {
namespace {

using namespace dtest;

std::size_t blocks_of(Collective collective, int ranks) {
  return traits_of(collective).has_blocks() ? static_cast<std::size_t>(ranks) : 1;
}

/// The count at which the larger buffer has so many elements, and a tail.
std::size_t count_for(Collective collective, std::size_t elements, int ranks) {
  return elements / blocks_of(collective, ranks) | 1;
}

/// The root, or the shift, changes with the `turn`.
Call call_in_turn(const World& world, Collective collective, Dtype dtype, std::size_t count,
                  std::uint64_t turn) {
  const auto ranks = static_cast<std::uint64_t>(world.size());
  const auto root = static_cast<int>((world.seed() % ranks + turn) % ranks);
  return {collective, dtype, Op::sum, count, collective == Collective::send_recv ? std::max(root, 1) : root};
}

Layout in_place_if(bool wanted, Collective collective) {
  return {wanted && traits_of(collective).has_in_place_form()};
}

void run_and_verify(Trial& trial) {
  trial.run();
  trial.verify();
}

auto any_group_and_mode() { return spread(edge_group_sizes * all_modes); }
auto default_mode() { return modes({Mode{0}}); }

}  // namespace

Calls sentinel_calls(Collective collective, const Scope& scope) {
  const auto large = [&](std::size_t elements) {
    return counts(count_for(collective, elements, scope.ranks));
  };
  return dtypes(Dtype::uint8, Dtype::bfloat16, Dtype::int32, Dtype::float32, Dtype::float64) *
             counts(2, 64, 4099) * any_group_and_mode() +
         dtypes(Dtype::int32) * large(1U << 16) * group_sizes(scope.ranks) * default_mode() +
         dtypes(Dtype::float32) * large(scope.on_gpus ? 1U << 24 : 1U << 18) * group_sizes(scope.ranks) *
             default_mode();
}

// Each trial has its own length of stretch and its own values, so a case makes many.
void check_sentinels(World& world, Collective collective, const Calls::Point& point) {
  const auto [dtype, count, ranks, mode] = point;
  const std::size_t elements = count * blocks_of(collective, ranks);
  const bool on_host = world.platform().name() == "host";
  if (elements > 1U << 22) world.require_memory(3 * elements * size_of(dtype));
  const std::size_t trials =
      std::clamp<std::size_t>((on_host ? 1U << 19 : 1U << 28) / std::max<std::size_t>(elements, 1), 4, 32);
  for (std::size_t turn = 0; turn < trials; ++turn) {
    Call call = call_in_turn(world, collective, dtype, count, turn);
    if (turn % 8 == 7) call.op = Op::max;
    Trial trial{world, call, Pattern::sentinels, in_place_if(turn % 3 == 2, collective)};
    run_and_verify(trial);
  }
}

Calls watched_calls(Collective collective, const Scope& scope) {
  return dtypes(Dtype::uint8, Dtype::float32, Dtype::int64) * counts(1, 13, 1021, 4096, 20'011) *
             any_group_and_mode() +
         dtypes(Dtype::float32) * counts(count_for(collective, 1U << 19, scope.ranks)) *
             group_sizes(scope.ranks) * default_mode();
}

// A watch is closest on one side of a buffer, and trials take turns with the side.
void check_watched(World& world, Collective collective, const Calls::Point& point) {
  const auto [dtype, count, ranks, mode] = point;
  for (std::size_t turn = 0; turn < 4; ++turn) {
    Trial trial{world, call_in_turn(world, collective, dtype, count, turn), Allocator::watched,
                Pattern::exact, in_place_if(turn >= 2, collective)};
    run_and_verify(trial);
  }
}

Runs shrinking_runs(const Scope& scope) {
  const auto bytes = [](std::size_t size) { return axis("bytes", {size}); };
  return axis("bytes", {std::size_t{4} << 10, std::size_t{256} << 10}) * edge_group_sizes *
             spread(all_modes) +
         bytes(std::size_t{scope.on_gpus ? 128U : 4U} << 20) * group_sizes(scope.ranks) * default_mode();
}

// What a wide, large call leaves in a library's own buffers must not show in the call after it.
void check_small_after_large(World& world, Collective collective, std::size_t bytes) {
  if (bytes > 8U << 20) world.require_memory(3 * bytes);
  const std::size_t large = count_for(collective, bytes / 8, world.size());
  const std::array<std::pair<Dtype, std::size_t>, 4> followers{
      {{Dtype::float64, 1}, {Dtype::uint8, 13}, {Dtype::float32, large / 16 | 1}, {Dtype::bfloat16, large}}};
  std::uint64_t turn = 0;
  for (const auto& [dtype, count] : followers) {
    std::deque<Trial> trials;
    trials.emplace_back(world, call_in_turn(world, collective, Dtype::float64, large, turn));
    trials.emplace_back(world, call_in_turn(world, collective, dtype, count, turn));
    trials.emplace_back(world, call_in_turn(world, collective, Dtype::int8, 3, ++turn));
    world.queue([&] {
      for (const Trial& trial : trials) trial.run();
    });
    for (Trial& trial : trials) trial.verify();
    if (turn > 1) continue;
    // Nor may a library go by the addresses, and send what the same buffers held before.
    trials.front().renew();
    run_and_verify(trials.front());
  }
}

Runs typed_groups(Collective collective, const Scope& scope) {
  // NVIDIA/nccl 560 needs all-reduces of 4M elements.
  const bool is_large = scope.on_gpus || collective == Collective::all_reduce;
  const int ranks = scope.on_gpus ? scope.ranks : std::min(scope.ranks, 3);
  return counts(13, 4099) * edge_group_sizes * spread(all_modes) +
         counts(count_for(collective, is_large ? 1U << 22 : 1U << 18, ranks)) * group_sizes(ranks) *
             default_mode();
}

// NCCL fuses the calls of a group, and may take the first one's type for all.
void check_types_in_a_group(World& world, Collective collective, std::size_t count) {
  std::vector types{Dtype::float16, Dtype::float32};
  if (count < 1U << 14)
    types.insert(types.end(), {Dtype::int32, Dtype::uint8, Dtype::float64, Dtype::bfloat16});
  const std::size_t elements = count * blocks_of(collective, world.size());
  if (elements > 1U << 20) world.require_memory(18 * elements);
  std::deque<Trial> trials;
  for (const Dtype dtype : types)
    trials.emplace_back(world, call_in_turn(world, collective, dtype, count, 0));
  world.group([&] {
    for (const Trial& trial : trials) trial.run();
  });
  for (Trial& trial : trials) trial.verify();
}

// More than a 16-bit counter holds, also without the uneven calls that are empty on some rank.
Runs long_runs(Collective collective, int ranks) {
  return axis<std::size_t>("calls", {collective == Collective::all_to_all_v ? 80'000U : 66'000U}) *
         group_sizes(ranks) * default_mode();
}

void check_many_calls(World& world, const std::vector<Collective>& collectives, std::size_t calls) {
  constexpr std::size_t in_a_queue = 250;
  CaseHandle{world}.promise_own_stream();
  std::deque<Trial> trials;
  while (trials.size() < in_a_queue)
    trials.emplace_back(
        world, call_in_turn(world, collectives[trials.size() % collectives.size()], Dtype::int32, 5, 0));
  for (std::size_t made = 0; made < calls; made += in_a_queue) {
    CaseHandle{world}.renew_deadline();
    for (Trial& trial : trials) {
      if (made > 0) trial.renew();
    }
    world.queue([&] {
      for (const Trial& trial : trials) trial.run();
    });
    for (Trial& trial : trials) trial.verify();
  }
}

}  // namespace real_jobs
