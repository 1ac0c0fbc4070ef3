// Put, signal and wait. A Trial of SendRecv gives the data: its input is put into the output of the rank so
// many places on.
#include <chrono>
#include <deque>
#include <thread>

#include <dtest/dtest.hpp>

using namespace dtest;

namespace {

/// Trials in windows. None may be put before every rank has filled them.
class Puts {
 public:
  explicit Puts(World& world) : world_(world) { skip_without(world, Extension::one_sided); }

  Trial& add(Dtype dtype, std::size_t count, int shift, Layout layout = {}) {
    return trials.emplace_back(world_, SendRecv{dtype, count, shift}, Allocator::window, Pattern::exact,
                               layout, Place{});
  }

  [[nodiscard]] int to(const Trial& trial) const {
    return (world_.rank() + trial.call().root) % world_.size();
  }
  [[nodiscard]] int from(const Trial& trial) const {
    return (world_.rank() + world_.size() - trial.call().root) % world_.size();
  }
  void put(const Trial& trial) const { world_.put(trial.input(), to(trial), trial.output()); }

  /// Puts all, in a group or back to back, and waits for all with one call.
  void exchange(bool grouped) const {
    std::vector<int> senders;
    const auto put_all = [&] {
      for (const Trial& trial : trials) {
        put(trial);
        senders.push_back(from(trial));
      }
    };
    world_.barrier();
    world_.queue([&] {
      grouped ? world_.group(put_all) : put_all();
      world_.wait_signals(senders);
    });
  }

  void verify() {
    for (Trial& trial : trials) trial.verify();
  }

  std::deque<Trial> trials;

 private:
  World& world_;
};

/// The modes that differ for a one-sided call: MPI has only one form.
auto its_modes(const Scope& scope) { return scope.on_gpus ? all_modes : modes({Mode{0}}); }

std::size_t large(const Scope& scope) {
  return scope.level == Level::smoke ? 65'537 : scope.on_gpus ? (1U << 24) + 1 : (1U << 20) + 1;
}

}  // namespace

// Shift 0 puts to the rank itself.
DTEST_SWEEP("put and wait",
            dtypes(Dtype::uint8, Dtype::bfloat16, Dtype::float32, Dtype::int64) *
                counts(0, 1, 13, 4099, large(scope)) *
                spread(all_shifts * edge_group_sizes *
                       layouts(Layout{}, Layout{false, 1, 0}, Layout{false, 2, 3}) * its_modes(scope)),
            one_algorithm{}) {
  const auto [dtype, count, shift, n, layout, mode] = point;
  Puts puts{world};
  if (count > 1U << 22) world.require_memory(2 * count * size_of(dtype));
  puts.add(dtype, count, shift, layout);
  puts.exchange(false);
  puts.verify();
}

DTEST_SWEEP("all pairs at once",
            counts(1, 4099) * axis("grouped", {0, 1}) * edge_group_sizes * spread(its_modes(scope)),
            one_algorithm{}) {
  const auto [count, grouped, n, mode] = point;
  Puts puts{world};
  for (int shift = 0; shift < n; ++shift) puts.add(Dtype::float32, count, shift);
  puts.exchange(grouped != 0);
  puts.verify();
}

// NVIDIA/nccl 2119: a put was dropped beyond 256 in flight.
DTEST_SWEEP("many puts in flight",
            counts(61) * axis("grouped", {0, 1}) * group_sizes(std::min(scope.ranks, 2), scope.ranks) *
                spread(its_modes(scope)),
            one_algorithm{}) {
  Puts puts{world};
  while (puts.trials.size() < 600) puts.add(Dtype::int32, std::get<0>(point), 1);
  puts.exchange(std::get<1>(point) != 0);
  puts.verify();
}

// NVIDIA/nccl 2375: the wait returned before the data. What counts is what the next work in the stream sees.
DTEST_SWEEP("a signal comes after its data",
            counts(13, large(scope)) * edge_group_sizes * spread(its_modes(scope)), one_algorithm{}) {
  const std::size_t count = std::get<0>(point);
  Puts puts{world};
  if (count > 1U << 22) world.require_memory(24 * count);
  std::deque<Buffer<float>> seen;
  while (seen.size() < 2) {
    puts.add(Dtype::float32, count, 1);
    seen.push_back(world.allocate<float>(count));
  }
  world.barrier();
  // A wait that does not wait meets a late sender.
  if (world.rank() % 2 == 1) std::this_thread::sleep_for(std::chrono::milliseconds(2));
  world.queue([&] {
    for (std::size_t index = 0; index < seen.size(); ++index) {
      const Trial& trial = puts.trials[index];
      puts.put(trial);
      world.wait_signals({puts.from(trial)});
      world.copy(trial.output(), seen[index]);
    }
  });
  world.barrier();
  for (std::size_t index = 0; index < seen.size(); ++index)
    world.copy(seen[index], puts.trials[index].output());
  puts.verify();
}

// Another trial's data goes to the same place first.
DTEST_SWEEP("the later put wins",
            counts(13, large(scope)) * axis("grouped", {0, 1}) * spread(edge_group_sizes * its_modes(scope)),
            one_algorithm{}) {
  const std::size_t count = std::get<0>(point);
  Puts puts{world};
  if (count > 1U << 22) world.require_memory(16 * count);
  const Trial& earlier = puts.add(Dtype::float32, count, 1);
  const Trial& later = puts.add(Dtype::float32, count, 1);
  const auto put_all = [&] {
    puts.put(earlier);
    world.put(earlier.input(), puts.to(later), later.output());
    puts.put(later);
  };
  world.barrier();
  std::get<1>(point) != 0 ? world.group(put_all) : world.queue(put_all);
  world.wait_signals(std::vector(3, puts.from(later)));
  puts.verify();
}

// Nothing but a bare signal tells the sender that the receiver's buffer is ready again.
DTEST_SWEEP("a signal lets the next put go", counts(4099) * edge_group_sizes * spread(its_modes(scope)),
            one_algorithm{}) {
  Puts puts{world};
  Trial& trial = puts.add(Dtype::float32, std::get<0>(point), 1);
  for (int round = 0; round < 8; ++round) {
    if (world.rank() % 2 == round % 2) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    if (round > 0) trial.renew();
    world.signal(puts.from(trial));
    world.wait_signals({puts.to(trial)});
    puts.put(trial);
    world.wait_signals({puts.from(trial)});
    trial.verify();
  }
}
