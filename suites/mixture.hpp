#pragma once

#include <deque>

#include <dtest/case_handle.hpp>
#include <dtest/trial.hpp>

/// A trial of every collective that the backend has.
class Mixture {
 public:
  Mixture(dtest::World& world, std::size_t count) {
    using namespace dtest;
    const int last = world.size() - 1;
    for (const Call& call : std::initializer_list<Call>{
             AllReduce{Dtype::float32, Op::sum, count}, Broadcast{Dtype::uint8, count, last},
             Reduce{Dtype::int32, Op::max, count, last / 2}, AllGather{Dtype::bfloat16, count},
             ReduceScatter{Dtype::int64, Op::sum, count}, AllToAll{Dtype::float16, count},
             AllToAllV{Dtype::int32, count}, Gather{Dtype::float64, count, 0},
             Scatter{Dtype::uint32, count, last}, SendRecv{Dtype::float32, count, 1}}) {
      if (CaseHandle{world}.backend_has(call)) trials.emplace_back(world, call);
    }
    if (trials.empty()) CaseHandle{world}.skip_unsupported("the backend has none of the mixed calls");
  }

  void run() const {
    for (const dtest::Trial& trial : trials) trial.run();
  }
  void verify() {
    for (dtest::Trial& trial : trials) trial.verify();
  }
  void renew() {
    for (dtest::Trial& trial : trials) trial.renew();
  }

  std::deque<dtest::Trial> trials;
};

/// For a test that checks a communicator, and not a call.
inline void run_every_collective(dtest::World& world) {
  Mixture mixture{world, 1021};
  mixture.run();
  mixture.verify();
}
