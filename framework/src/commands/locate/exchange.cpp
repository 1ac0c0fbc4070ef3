#include "commands/locate/exchange.hpp"

#include <algorithm>
#include <chrono>
#include <deque>
#include <limits>
#include <numeric>

#include "backend/mpi/library.hpp"
#include "core/calls.hpp"
#include "util/poll.hpp"
#include "world/team.hpp"

#include <dtest/trial.hpp>

namespace dtest::locate {
namespace {

using detail::Team;

/// Of the small messages. None is a multiple of a vector.
constexpr std::array<std::size_t, 4> counts{61, 1031, 4099, 16411};
/// Messages that are under way together. Ranks that share cores take long to meet, and little to copy.
constexpr int batch = 16;
constexpr int batches_of_a_check = 8;
constexpr int trips_at_a_time = 4;
constexpr int most_trips = 32;

/// A Trial's buffers and oracle, for ranks that do not all make the same trials.
class Sample {
 public:
  Sample(const World& world, const oracle::Job& job)
      : services_(Team::of(world).context.services), job_(job) {
    const std::size_t bytes = job_.bytes() + std::size_t{2} * oracle::guard_bytes;
    input_ = services_.runtime.pool().allocate(bytes);
    output_ = services_.runtime.pool().allocate(bytes);
    job_.input.data = static_cast<std::byte*>(input_.data()) + oracle::guard_bytes;
    job_.output.data = static_cast<std::byte*>(output_.data()) + oracle::guard_bytes;
  }

  [[nodiscard]] View input() const { return {job_.input.data, job_.count, Dtype::float32}; }
  [[nodiscard]] View output() const { return {job_.output.data, job_.count, Dtype::float32}; }

  void renew() {
    const ActivityScope activity{services_.recorder, Activity::device};
    job_.recipe = with_new_data(job_.recipe);
    services_.runtime.fill(job_);
  }

  void verify(Report& report) const {
    const ActivityScope activity{services_.recorder, Activity::device};
    const oracle::Summary summary = services_.runtime.verify(job_);
    ++report.messages;
    if (std::ranges::any_of(summary.regions, [](const oracle::Tally& tally) { return tally.wrong > 0; }))
      ++report.wrong;
  }

 private:
  Services& services_;
  oracle::Job job_;
  Memory input_;
  Memory output_;
};

using Samples = std::vector<Sample>;

/// To the oracle, a pair is a ring of two.
Sample message(const World& world, bool leads, std::size_t count, u64 key) {
  return {world,
          {.recipe = oracle::make_move_recipe(Dtype::float32, Pattern::special, 2, key),
           .rank = leads ? 0U : 1U,
           .count = count,
           .collective = Collective::send_recv,
           .root = 1}};
}

/// `make(count, key)` gives a Sample, and `move(samples)` takes a batch through the library.
template <class Make, class Move>
Report verify_batches(int batches, u64 key, Make make, Move move) {
  Samples samples;
  samples.reserve(batch);
  for (std::size_t i = 0; i < batch; ++i)
    samples.push_back(make(counts.at(i % counts.size()), combine(key, i)));
  Report report;
  for (int done = 0; done < batches; ++done) {
    for (Sample& sample : samples) sample.renew();
    move(samples);
    for (const Sample& sample : samples) sample.verify(report);
  }
  return report;
}

/// The leader's `choice`, on both ranks. It does not go through the library under test.
bool agree(const World& world, bool leads, int peer, bool choice) {
  MPI_Comm control = Team::of(world).control();
  int word = choice ? 1 : 0;
  MPI_Request request = MPI_REQUEST_NULL;
  leads ? check_mpi(PMPI_Isend(&word, 1, MPI_INT, peer, 0, control, &request), "MPI_Isend")
        : check_mpi(PMPI_Irecv(&word, 1, MPI_INT, peer, 0, control, &request), "MPI_Irecv");
  poll_busily([&] {
    int done = 0;
    check_mpi(PMPI_Test(&request, &done, MPI_STATUS_IGNORE), "MPI_Test");
    return done != 0;
  });
  return word != 0;
}

/// One way after the other. Both ways at once would take twice as long for two ranks on one core as on two.
Report time_round_trips(World& world, bool leads, int peer, u64 key, const Workload& workload) {
  Runtime& runtime = Team::of(world).context.services.runtime;
  Sample sample = message(world, leads, workload.timed_bytes / sizeof(float), key);
  const auto round_trip = [&] {
    world.queue([&] {
      runtime.start_clock();
      if (leads) world.send(sample.input(), peer);
      world.recv(sample.output(), peer);
      if (!leads) world.send(sample.input(), peer);
      runtime.stop_clock();
    });
    return runtime.clock_microseconds();
  };
  const auto start = std::chrono::steady_clock::now();
  const auto has_time = [&] {
    return workload.seconds <= 0 ||
           std::chrono::steady_clock::now() - start < std::chrono::duration<double>(workload.seconds);
  };

  Report report;
  sample.renew();
  round_trip();
  sample.verify(report);
  sample.renew();
  double best = std::numeric_limits<double>::infinity();
  int trips = 0;
  do {
    for (int i = 0; i < trips_at_a_time; ++i, ++trips) best = std::min(best, round_trip());
  } while (trips < most_trips && agree(world, leads, peer, has_time()));
  sample.verify(report);
  // The other rank's clock stops before its message has arrived. A time of 0 would stand for none.
  if (leads) report.microseconds = std::max(best / 2, 1e-3);
  return report;
}

/// Makes the calls back to back, and verifies them.
void check_calls(World& world, const std::vector<Call>& calls, Report& report) {
  std::deque<Trial> trials;
  for (const Call& call : calls) trials.emplace_back(world, call);
  world.queue([&] {
    for (const Trial& trial : trials) trial.run();
  });
  for (Trial& trial : trials) {
    ++report.messages;
    report.wrong += trial.verify() ? 0 : 1;
  }
}

/// A call whose larger buffer has about so many elements, and a tail.
Call call_of(const World& world, Collective collective, std::size_t elements, int turn) {
  const std::size_t blocks = traits_of(collective).has_blocks() ? static_cast<std::size_t>(world.size()) : 1;
  return {collective, Dtype::float32, Op::sum, elements / blocks | 1,
          is_pairwise(collective) ? 1 : turn % world.size()};
}

std::vector<Collective> collectives_for(const World& world) {
  const bool is_forced = !Team::of(world).context.services.backend.pinned_choices().empty();
  std::vector<Collective> all = all_collectives();
  std::erase_if(all, [&](Collective collective) {
    const CollectiveTraits traits = traits_of(collective);
    if (traits.suite.empty() || extension_of(collective) || collective == Collective::barrier) return true;
    // An algorithm that a variable forces may exist only for the all-reduce.
    if (traits.has_algorithm) return is_forced && collective != Collective::all_reduce;
    // These connect every pair of ranks, or every rank with the root.
    return traits.has_blocks() && world.size() > most_ranks_to_glance;
  });
  return all;
}

/// The root goes round, so that each rank passes on the data of others.
Report check_group(World& world, std::size_t large_bytes) {
  Report report;
  for (const Collective collective : collectives_for(world)) {
    for (int done = 0; done < (collective == Collective::all_reduce ? batches_of_a_check : 1); ++done) {
      std::vector<Call> calls;
      calls.reserve(batch);
      for (int i = 0; i < batch; ++i)
        calls.push_back(
            call_of(world, collective, counts.at(static_cast<std::size_t>(i + i / 4) % counts.size()), i));
      check_calls(world, calls, report);
    }
    Call large = call_of(world, collective, large_bytes / sizeof(float), 0);
    for (const Op op : large_ops) {
      large.op = op;
      if (op != large_ops.front() && !reduces(collective) && !has_root(collective)) continue;
      check_calls(world, {large}, report);
      if (has_root(collective)) large.root = world.size() / 2;
    }
  }
  return report;
}

Report check_in_group(World& world, const Probe& probe, u64 key, std::size_t large_bytes) {
  Team& team = Team::of(world);
  team.context.count.emplace(detail::CaseContext::Count{});
  team.start_anew(key);
  Report report;
  if (probe.type == Probe::Type::start) {
    check_calls(world, {call_of(world, Collective::all_reduce, 1, 0)}, report);
    return report;
  }
  if (probe.step == 0) return check_group(world, large_bytes);
  // In another order, the leaves of a tree have others' data to add too.
  std::vector<int> order(static_cast<std::size_t>(world.size()));
  std::iota(order.rbegin(), order.rend(), 0);
  return check_group(*world.subgroup(order), large_bytes);
}

/// The sum of the best times of the collectives that make both ranks wait for each other. They are smaller
/// than a timed message, so that a fixed delay stands out.
Report time_collectives(World& pair, u64 key, const Workload& workload) {
  constexpr int runs = 16;
  // On a CPU, so short a call mostly times the scheduler.
  constexpr double scheduling_microseconds = 250;
  Team& team = Team::of(pair);
  Runtime& runtime = team.context.services.runtime;
  team.context.count.emplace(detail::CaseContext::Count{});
  team.start_anew(key);
  Report report;
  for (const Collective collective : collectives_for(pair)) {
    if (!traits_of(collective).has_algorithm || has_root(collective)) continue;
    Trial trial{pair, call_of(pair, collective, workload.timed_bytes / 4 / sizeof(float), 0)};
    trial.run();
    double best = std::numeric_limits<double>::infinity();
    for (int run = 0; run < runs; ++run) {
      pair.queue([&] {
        runtime.start_clock();
        trial.run();
        runtime.stop_clock();
      });
      best = std::min(best, runtime.clock_microseconds());
    }
    report.microseconds += std::max(best, 1e-3) + (runtime.has_streams() ? 0 : scheduling_microseconds);
    ++report.messages;
    report.wrong += trial.verify() ? 0 : 1;
  }
  return report;
}

}  // namespace

Report take_part(World& world, const Probe& probe, u64 key, const Workload& workload) {
  if (probe.is_of_group()) return check_in_group(world, probe, key, workload.large_bytes);
  if (probe.of_collectives) return time_collectives(world, key, workload);
  const bool leads = world.rank() == probe.ranks.front();
  const int peer = leads ? probe.ranks.back() : probe.ranks.front();
  if (probe.type >= Probe::Type::timing) return time_round_trips(world, leads, peer, key, workload);
  return verify_batches(
      probe.type == Probe::Type::glance ? 1 : batches_of_a_check, key,
      [&](std::size_t count, u64 data) { return message(world, leads, count, data); },
      [&](const Samples& samples) {
        world.group([&] {
          for (const Sample& sample : samples) world.send_recv(sample.input(), peer, sample.output(), peer);
        });
      });
}

}  // namespace dtest::locate
