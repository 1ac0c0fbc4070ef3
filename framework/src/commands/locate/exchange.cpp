#include "commands/locate/exchange.hpp"

#include <algorithm>
#include <chrono>
#include <limits>

#include "backend/mpi/library.hpp"
#include "util/poll.hpp"
#include "world/team.hpp"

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

Sample reduction(const World& world, Op op, std::size_t count, u64 key) {
  const Backend& backend = Team::of(world).context.services.backend;
  const auto semantics = backend.semantics(AllReduce{Dtype::float32, op, count}, world.size());
  return {world,
          {.recipe = oracle::make_recipe(Dtype::float32, op, Pattern::exact, world.size(), key, semantics),
           .rank = static_cast<u32>(world.rank()),
           .count = count}};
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

Report check_group(World& world, u64 key, std::size_t large_bytes) {
  Report report = verify_batches(
      batches_of_a_check, key,
      [&](std::size_t count, u64 data) { return reduction(world, Op::sum, count, data); },
      [&](const Samples& samples) {
        world.queue([&] {
          for (const Sample& sample : samples) world.all_reduce(sample.input(), sample.output(), Op::sum);
        });
      });
  const std::size_t count_with_tail = large_bytes / sizeof(float) | 1;
  for (const Op op : large_ops) {
    Sample sample = reduction(world, op, count_with_tail, combine(key, batch + static_cast<u64>(op)));
    sample.renew();
    world.queue([&] { world.all_reduce(sample.input(), sample.output(), op); });
    sample.verify(report);
  }
  return report;
}

}  // namespace

Report take_part(World& world, const Probe& probe, u64 key, const Workload& workload) {
  if (probe.type == Probe::Type::group) return check_group(world, key, workload.large_bytes);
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
