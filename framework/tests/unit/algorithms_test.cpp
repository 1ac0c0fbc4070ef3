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
    const std::vector<mpi::ControlVariable> variables{
        {"MPIR_CVAR_IALLREDUCE_INTRA_ALGORITHM", description},
        {.name = "MPIR_CVAR_IALLREDUCE_DEVICE_COLLECTIVE", .value = 1}};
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

/// What the route's variables hold once all its settings are made.
static std::map<std::string, int> values_on(const mpi::Route& route) {
  std::map<std::string, int> values;
  for (const mpi::Setting& setting : route.settings) values[setting.variable->name] = setting.value;
  return values;
}

TEST_CASE("MPICH's release_gather is offered only where a call reaches shared memory") {
  const std::string names = "Variable\nmpir - Fallback\nrelease_gather - Force";
  const std::vector<mpi::ControlVariable> variables{{"MPIR_CVAR_ALLREDUCE_POSIX_INTRA_ALGORITHM", names},
                                                    {"MPIR_CVAR_ALLREDUCE_COMPOSITION"},
                                                    {"MPIR_CVAR_IBCAST_POSIX_INTRA_ALGORITHM", names}};
  const mpi::Routes routes = mpi::mpich_algorithms(variables).at("release_gather");
  REQUIRE(routes.size() == 1);
  const mpi::Route& route = routes.at({Collective::all_reduce, true});
  CHECK(values_on(route).at("MPIR_CVAR_ALLREDUCE_COMPOSITION") == 3);
  CHECK(mpi::unmet_need(route, {{0, 0, 2, 2}}) == "all ranks on one host");
}

TEST_CASE("each variant of han undoes the site's choice of another") {
  const std::string chooser = "coll_han_allreduce_dynamic_global_communicator_module";
  const std::vector<mpi::ControlVariable> variables{
      {"coll_han_priority"},
      {.name = "coll_han_reproducible", .value = 1},
      {.name = "coll_han_use_simple_allreduce", .value = 1},
      {"coll_han_use_allreduce_algorithm", "", {{"default", 0}, {"intra", 1}, {"simple", 2}}, 1},
      {chooser, "Module for allreduce: 0 = self; 3 = tuned; 6 = han; ", {}, 3}};
  const mpi::Algorithms all = mpi::open_mpi_algorithms(variables);
  CHECK(all.size() == 3);
  for (const std::string name : {"han", "han_simple", "han_reproducible"}) {
    const auto values = values_on(all.at(name).at({Collective::all_reduce, true}));
    CHECK((values.at("coll_han_use_simple_allreduce") == 1) == (name == "han_simple"));
    CHECK((values.at("coll_han_reproducible") == 1) == (name == "han_reproducible"));
    CHECK(values.at("coll_han_use_allreduce_algorithm") == 0);
    CHECK(values.at(chooser) == 6);
  }
}

TEST_CASE("Open MPI's ucc gets no call that it would hand back") {
  for (const char* calls : {"Bcast,reduce_scatter_block", "^ibcast"}) {
    const std::vector<mpi::ControlVariable> variables{{"coll_ucc_priority"},
                                                      {.name = "coll_ucc_cts", .text = calls}};
    const mpi::Routes routes = mpi::open_mpi_algorithms(variables).at("ucc");
    const mpi::Route& broadcast = routes.at({Collective::broadcast, true});
    CHECK_FALSE(mpi::unmet_need(broadcast, {{0, 0}}));
    CHECK(mpi::unmet_need(routes.at({Collective::broadcast, false}), {{0, 0}}));
    CHECK_FALSE(mpi::unmet_need(broadcast, 2, Broadcast{Dtype::int32, 8, 0}, false));
    CHECK(mpi::unmet_need(broadcast, 2, Broadcast{Dtype::bfloat16, 8, 0}, false));
    for (const bool in_place : {false, true}) {
      CHECK(mpi::unmet_need(routes.at({Collective::reduce_scatter, true}), 2,
                            ReduceScatter{Dtype::int32, Op::sum, 8}, in_place)
                .has_value() == in_place);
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
