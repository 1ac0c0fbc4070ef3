#include <deque>
#include <thread>

#include <dtest/dtest.hpp>

#include "any_memory.hpp"
#include "built_in.hpp"
#include "real_jobs.hpp"

using namespace dtest;

namespace {

struct LibrarySendRecv : BuiltIn {
  static void send_recv(World& world, View input, int to, View output, int from) {
    world.send_recv(input, to, output, from);
  }
};

// On both sides of where libraries change from eager to rendezvous messages.
auto sizes(const Scope& scope) {
  return counts(0, 1, 1021, 4097, scope.level == Level::smoke ? 16'385 : 131'073);
}

}  // namespace

DTEST_CASE("passes a token around the ring", min_ranks(2), no_blame{}, one_algorithm{}) {
  const int n = world.size();
  auto token = world.upload(std::vector{0});
  if (world.rank() > 0) world.recv(token, world.rank() - 1);
  world.send(world.upload(std::vector{world.download(token).front() + 1}), (world.rank() + 1) % n);
  if (world.rank() == 0) world.recv(token, n - 1);
  CHECK(world.download(token).front() == (world.rank() == 0 ? n : world.rank()));
}

// Outside a group, where a send may wait for its recv. Rank 0 receives first, so the ring cannot deadlock.
DTEST_SWEEP("one at a time",
            in_any_memory(dtypes(Dtype::float32, Dtype::uint8) * sizes(scope) * edge_group_sizes * all_modes,
                          scope),
            min_ranks(2), one_algorithm{}) {
  const auto [dtype, count, n, mode, memory] = point;
  Trial trial{world, SendRecv{dtype, count, 1}};
  if (world.rank() == 0) world.recv(trial.output(), n - 1);
  world.send(trial.input(), (world.rank() + 1) % n);
  if (world.rank() != 0) world.recv(trial.output(), world.rank() - 1);
  trial.verify();
}

DTEST_SWEEP("all pairs at once",
            in_any_memory(dtypes(Dtype::float32, Dtype::uint8) * sizes(scope) * edge_group_sizes * all_modes,
                          scope),
            one_algorithm{}) {
  const auto [dtype, count, n, mode, memory] = point;
  world.require_memory(2 * count * size_of(dtype) * static_cast<std::size_t>(n));
  std::deque<Trial> trials;
  for (int shift = 0; shift < n; ++shift) trials.emplace_back(world, SendRecv{dtype, count, shift});
  world.group([&] {
    for (const Trial& trial : trials) trial.run();
  });
  for (Trial& trial : trials) trial.verify();
}

// The messages have one size and one route, so only their order tells them apart.
DTEST_SWEEP("keeps the order", sizes(scope) * spread(all_shifts) * edge_group_sizes * all_modes,
            one_algorithm{}) {
  const auto [count, shift, n, mode] = point;
  std::deque<Trial> trials;
  while (trials.size() < 4) trials.emplace_back(world, SendRecv{Dtype::int32, count, shift});
  world.group([&, to = (world.rank() + shift) % n, from = (world.rank() + n - shift) % n] {
    for (const Trial& trial : trials) world.send(trial.input(), to);
    for (const Trial& trial : trials) world.recv(trial.output(), from);
  });
  for (Trial& trial : trials) trial.verify();
}

// More messages than a transport has slots for, sent before their receiver is ready. Rank 0 receives first,
// so the ring cannot deadlock.
DTEST_SWEEP("a long queue to one peer",
            counts(1, 61) * axis("grouped", {0, 1}) * group_sizes(2, scope.ranks) * spread(all_modes),
            min_ranks(2), from_level(Level::standard), one_algorithm{}) {
  const auto [count, grouped, n, mode] = point;
  std::deque<Trial> trials;
  while (trials.size() < 1100) trials.emplace_back(world, SendRecv{Dtype::int32, count, 1});
  const auto receive = [&] {
    for (const Trial& trial : trials)
      world.recv(trial.output(), (world.rank() + world.size() - 1) % world.size());
  };
  const auto exchange = [&] {
    if (world.rank() == 0) receive();
    for (const Trial& trial : trials) world.send(trial.input(), (world.rank() + 1) % world.size());
    if (world.rank() != 0) receive();
  };
  world.barrier();
  if (world.rank() % 2 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(5));
  grouped != 0 ? world.group(exchange) : world.queue(exchange);
  for (Trial& trial : trials) trial.verify();
}

// Shift 0 sends to itself, and shift 1 is the ring.
DTEST_CONFORMANCE("sendrecv", LibrarySendRecv);
TESTS_OF_REAL_JOBS("", Collective::send_recv);
