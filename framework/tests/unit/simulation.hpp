// All ranks of one trial in one process, with collectives written out from their definitions.
#pragma once

#include <deque>

#include "blame/case.hpp"
#include "oracle/diagnosis/explain.hpp"
#include "oracle/host.hpp"
#include "oracle/walk.hpp"
#include "reference.hpp"

namespace dtest::testing {

class Simulation {
 public:
  Simulation(const Call& call, u32 ranks, u64 key, bool in_place = false)
      : call_(call), format(format_of(call.dtype)) {
    const auto n = static_cast<int>(ranks);
    const oracle::Recipe recipe = reduces(call.collective)
                                      ? oracle::make_recipe(call.dtype, call.op, Pattern::exact, n, key)
                                      : oracle::make_move_recipe(call.dtype, Pattern::exact, n, key);
    for (u32 rank = 0; rank < ranks; ++rank) {
      oracle::Job job{recipe,
                      rank,
                      call.count,
                      {new_buffer(ranks)},
                      {new_buffer(ranks)},
                      call.collective,
                      static_cast<u32>(call.root)};
      if (in_place) {
        job.output = job.input;
        job.nested = input_has_blocks(call.collective) != output_has_blocks(call.collective) &&
                     (!has_root(call.collective) || rank == job.root);
        if (job.nested)
          (input_has_blocks(call.collective) ? job.output : job.input).data +=
              rank * call.count * format.bytes;
      }
      oracle::fill_on_host(jobs.emplace_back(job));
    }
  }

  void run() const {
    for (const oracle::Job& to : jobs) {
      if (only_root_receives(call_.collective) && to.rank != to.root) continue;
      if (reduces(call_.collective)) {
        Reference reference{to.recipe, 1};
        const u64 first = call_.collective == Collective::reduce_scatter ? to.rank * to.count : 0;
        for (u64 i = 0; i < to.count; ++i) set(to.rank, i, reference.reduce(first + i));
      } else {
        for (const oracle::Job& from : jobs) deliver(from, to);
      }
    }
  }

  [[nodiscard]] u64 get(u32 rank, u64 index) const { return load(format, jobs[rank].output.data, index); }
  void set(u32 rank, u64 index, u64 bits) const { store(format, jobs[rank].output.data, index, bits); }

  [[nodiscard]] std::vector<Failure> judge(const Simulation* earlier = nullptr) const {
    std::vector<RankState> states;
    for (const oracle::Job& job : jobs) {
      oracle::Scene scene{job, oracle::verify_on_host(job),
                          [](void* to, const void* from, std::size_t bytes) { memcpy(to, from, bytes); }};
      if (earlier != nullptr) scene.neighbours.push_back({earlier->jobs[job.rank]});
      RankState& state = states.emplace_back(RankState{.rank = static_cast<int>(job.rank)});
      for (u32 region = 0; region < oracle::region_count; ++region) {
        if (scene.summary.regions[region].wrong == 0) continue;
        state.findings.push_back(explain(scene, static_cast<oracle::Region>(region)));
        if (region == oracle::output) state.findings.back().clue.trial = 1;
      }
    }
    return fold_findings(states, states.size(), {});
  }

 private:
  std::byte* new_buffer(u32 ranks) {
    return reinterpret_cast<std::byte*>(memory.emplace_back(call_.count * ranks + 64).data()) +
           oracle::guard_bytes;
  }

  void deliver(const oracle::Job& from, const oracle::Job& to) const {
    const u64 n = to.count;
    const auto copy = [&](u64 source, u64 target, u64 count) {
      for (u64 i = 0; i < count; ++i) set(to.rank, target + i, load(format, from.input.data, source + i));
    };
    const oracle::Share share = share_of(to, from.rank, to.rank);
    switch (call_.collective) {
      case Collective::broadcast: return copy(0, 0, from.rank == to.root ? n : 0);
      case Collective::scatter: return copy(to.rank * n, 0, from.rank == to.root ? n : 0);
      case Collective::all_to_all: return copy(to.rank * n, from.rank * n, n);
      case Collective::all_to_all_v: return copy(share.sent_at, share.received_at, share.count);
      case Collective::send_recv: return copy(0, 0, (from.rank + to.root) % jobs.size() == to.rank ? n : 0);
      default: return copy(0, from.rank * n, n);
    }
  }

  Call call_;

 public:
  Format format;
  std::deque<std::vector<u64>> memory;
  std::vector<oracle::Job> jobs;
};

template <class Action>
void each_collective(Action action) {
  for (int collective = 0; collective <= static_cast<int>(Collective::send_recv); ++collective)
    action(static_cast<Collective>(collective));
}

}  // namespace dtest::testing
