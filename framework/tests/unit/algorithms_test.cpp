// The algorithms that dtest reads from MPICH's variables, and the data of the collectives with shares and of
// scans.
#include <doctest/doctest.h>

#include "backend/mpi/algorithms/routes.hpp"
#include "core/comm_options.hpp"
#include "oracle/host.hpp"
#include "oracle/oracle.hpp"
#include "oracle/origin.hpp"

namespace algorithms_test {

using namespace dtest;

TEST_SUITE_BEGIN("algorithms");

TEST_CASE("MPICH's names keep their numbers, with and without line breaks") {
  const std::string lines =
      "Variable to select\nauto - Internal (see FILE)\nsched_auto - For such algorithms\n"
      "sched_smp      - Force smp algorithm\ntsp_ring - Force a ring of receives\ntsp_tree - Force tree";
  std::string joined = lines;
  std::erase(joined, '\n');
  for (const std::string& description : {lines, joined}) {
    const std::vector<mpi::ControlVariable> variables{{"MPIR_CVAR_IALLREDUCE_INTRA_ALGORITHM", description},
                                                      {"MPIR_CVAR_IALLREDUCE_DEVICE_COLLECTIVE"}};
    const mpi::Algorithms all = mpi::mpich_algorithms(variables);
    REQUIRE(all.size() == 4);
    for (int value = 1; const char* name : {"sched_auto", "sched_smp", "tsp_ring", "tsp_tree"}) {
      const mpi::Route& route = all.at(name).at({Collective::all_reduce, false});
      CHECK(route.settings.at(0).value == value++);
      CHECK(route.settings.at(1).value == 0);
      CHECK(mpi::unmet_need(route, {{0, 1, 2}}).has_value() == (name == std::string{"sched_smp"}));
      CHECK_FALSE(mpi::unmet_need(route, {{0, 0, 2}}));
    }
  }
}

TEST_CASE("shares lie side by side, and each element of their output has its origin") {
  int empty = 0;
  for (u64 key = 0; key < 300; ++key) {
    const auto ranks = static_cast<int>(1 + key % 7);
    const oracle::Job job{.recipe = oracle::make_move_recipe(Dtype::int32, Pattern::exact, ranks, key),
                          .count = key % 11,
                          .collective = Collective::all_gather_v};
    u64 total = 0;
    for (u32 rank = 0; const Block& share : blocks_of(job, oracle::output)) {
      CHECK(share.count <= job.count);
      total += share.count;
      empty += share.count == 0 && job.count > 0 ? 1 : 0;
      for (u64 at = 0; at < share.count; ++at) {
        const oracle::Origin origin = origin_of(job, share.offset + at);
        CHECK(std::tuple{origin.rank, origin.index, origin.run} == std::tuple{rank, at, share.count - at});
      }
      ++rank;
    }
    CHECK(total == job.count_of(true));
  }
  CHECK(empty > 20);
}

TEST_CASE("a scan's check takes the right prefix, and no other") {
  constexpr std::size_t count = 64;
  constexpr std::size_t guard = oracle::guard_bytes / 4;
  for (const Collective collective : {Collective::scan, Collective::exscan}) {
    for (u32 taken = 1; taken <= 4; ++taken) {
      std::vector<u32> input(count + 2 * guard);
      std::vector<u32> output(input.size());
      const oracle::Job job{oracle::make_recipe(Dtype::int32, Op::sum, Pattern::exact, 4, 1),
                            2,
                            count,
                            {reinterpret_cast<std::byte*>(&input[guard])},
                            {reinterpret_cast<std::byte*>(&output[guard])},
                            collective};
      oracle::fill_on_host(job);
      for (std::size_t at = 0; at < count; ++at) {
        output[guard + at] = 0;
        for (u32 rank = 0; rank < taken; ++rank)
          output[guard + at] += static_cast<u32>(input_at(job.recipe, rank, at));
      }
      CHECK((oracle::verify_on_host(job).regions[oracle::output].wrong == 0) ==
            (taken == (collective == Collective::scan ? 3 : 2)));
    }
  }
}

TEST_CASE("a backend's own options are read, copied and checked by name") {
  add_comm_option_key({"toy_depth", CommOptionKey::Type::number, 1, 4});
  add_comm_option_key({"toy_label", CommOptionKey::Type::text, 1, 4});
  CommOptions options;
  set_comm_option(options, "Toy-Depth = 3");
  const CommOptions both = overlaid(options, {.own = {{"toy_label", "ab"}}});
  CHECK(both.get<int>("toy_depth") == 3);
  CHECK(both.get<std::string>("toy_label") == "ab");
  CHECK_FALSE(options.get<std::string>("toy_label"));
  CHECK_THROWS_WITH(check_comm_options({.own = {{"toy_depth", 5}}}),
                    "toy_depth must be between 1 and 4, got 5");
  CHECK_THROWS_WITH(check_comm_options({.own = {{"toy_depth", "2"}}}), "toy_depth must be an integer");
  CHECK_THROWS_WITH(check_comm_options({.own = {{"min_ctas", 2}}}),
                    "min_ctas is a member of CommOptions, and no key of `own`");
  CHECK_THROWS(check_comm_options(overlaid(options, {.own = {{"toy_dept", 2}}})));
}

TEST_SUITE_END();

}  // namespace algorithms_test
