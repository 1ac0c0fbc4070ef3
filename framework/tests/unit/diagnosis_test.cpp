#include <algorithm>
#include <random>
#include <set>

#include "report/fold.hpp"
#include "simulation.hpp"
#include "support.hpp"

namespace dtest::testing {
namespace {

using namespace oracle;

constexpr u32 five_ranks = 5;

Simulation finished(const Call& call, u64 key = 1) {
  Simulation simulation{call, five_ranks, key};
  simulation.run();
  return simulation;
}

void check_verdict(const std::vector<Failure>& failures, const std::string& site, const Ranks& suspects) {
  REQUIRE(failures.size() == 1);
  INFO(failures.front().message);
  CHECK(failures.front().site == site);
  CHECK(failures.front().suspects == suspects);
  CHECK(failures.front().culprits.empty());
}

TEST_SUITE("diagnosis") {
  TEST_CASE("the oracle accepts each collective's definition, and nothing less, on both paths") {
    each_collective([](Collective collective) {
      for (const bool in_place : {false, has_in_place_form(collective)}) {
        for (const auto& [dtype, count] :
             {std::pair{Dtype::uint8, u64{1100}}, {Dtype::float64, 3}, {Dtype::float16, 0}}) {
          const Call call{collective, dtype, Op::sum, count,
                          reduces(collective) && !has_root(collective) ? 0 : 3};
          INFO(describe(call), in_place ? " in place" : "");
          const Simulation simulation{call, five_ranks, 7, in_place};
          const auto filled = simulation.memory;
          for (const Job& job : simulation.jobs) fill_elements(job, {0, 1, job.elements()});
          CHECK((simulation.memory == filled));
          CHECK(simulation.judge().empty() == (count == 0));

          simulation.run();
          CHECK(simulation.judge().empty());
          for (const Job& job : simulation.jobs) {
            const u64 end = job.output_count();
            if (end == 0) continue;
            simulation.set(job.rank, end - 1, ~simulation.get(job.rank, end - 1));
            Summary summary;
            verify_elements(job, {0, 1, job.elements()}, summary);
            CHECK(summary.regions[output].wrong == 1);
            CHECK(verify_on_host(job).regions[output].first() == end - 1);
          }
        }
      }
    });
  }

  TEST_CASE("moved floats are normal numbers, unless the pattern is special") {
    const auto abnormal = [](Pattern pattern) {
      const Recipe recipe = make_move_recipe(Dtype::float8_e5m2, pattern, 2, 3);
      int count = 0;
      for (u64 i = 0; i < 2000; ++i) {
        const u64 size = input_at(recipe, 1, i) & 0x7f;
        count += size < recipe.format.smallest_normal() || size > recipe.format.largest ? 1 : 0;
      }
      return count;
    };
    CHECK(abnormal(Pattern::exact) == 0);
    CHECK(abnormal(Pattern::special) > 50);
  }

  TEST_CASE("the overflow pattern overflows in every element") {
    for (const Op op : {Op::sum, Op::prod}) {
      const Recipe floats = make_recipe(Dtype::float16, op, Pattern::overflow, 3, 1);
      const Recipe integers = make_recipe(Dtype::int16, op, Pattern::overflow, 3, 1);
      for (u64 i = 0; i < 200; ++i) {
        REQUIRE(std::isinf(decode_float(floats.format, expected_at(floats, i).bits)));
        long result = op == Op::sum ? 0 : 1;
        for (u32 rank = 0; rank < 3; ++rank) {
          const long term = static_cast<std::int16_t>(input_at(integers, rank, i));
          result = op == Op::sum ? result + term : result * term;
        }
        REQUIRE(result != static_cast<std::int16_t>(result));
        REQUIRE(expected_at(integers, i).bits == static_cast<std::uint16_t>(result));
      }
    }
  }

  TEST_CASE("a contribution with the wrong weight points to its rank, and not those who see it") {
    for (const int weight : {0, 2}) {
      const Simulation simulation = finished(AllReduce{Dtype::int32, Op::sum, 300});
      for (const Job& job : simulation.jobs) {
        for (u64 i = 100; i < 200; ++i)
          simulation.set(
              job.rank, i,
              simulation.get(job.rank, i) + static_cast<u64>(weight - 1) * input_at(job.recipe, 3, i));
      }
      check_verdict(simulation.judge(), weight == 0 ? "missing contribution" : "doubled contribution", {3});
      CHECK(simulation.judge().front().message == Has{"elements 100..199, seen on all 5 ranks"});
    }
  }

  TEST_CASE("a bad block points to its sender only if others got it too") {
    const auto spoil = [](Collective collective, const std::vector<u32>& receivers) {
      const Simulation simulation = finished({collective, Dtype::float32, Op::sum, 100});
      for (const u32 rank : receivers) simulation.set(rank, 250, simulation.get(rank, 250) ^ 0x100);
      return simulation.judge();
    };
    check_verdict(spoil(Collective::all_gather, {0, 1, 3, 4}), "flipped bit", {2});
    check_verdict(spoil(Collective::all_to_all, {0, 4}), "flipped bit", {2});
    check_verdict(spoil(Collective::all_gather, {4}), "flipped bit", {4});
    check_verdict(spoil(Collective::all_to_all, {4}), "flipped bit", {});
    CHECK(spoil(Collective::all_to_all, {4}).front().message ==
          Has{"(bit 8), in the data from rank 2, seen on rank 4"});
    check_verdict(spoil(Collective::gather, {1}), "write to an unused buffer", {1});
  }

  TEST_CASE("a tail that no rank writes is not the last sender's fault") {
    const Simulation simulation = finished(AllGather{Dtype::float32, 100});
    for (const Job& job : simulation.jobs) simulation.set(job.rank, 499, output_before(job, 499));
    check_verdict(simulation.judge(), "output never written", {});
  }

  TEST_CASE("data from another call or another place is recognised") {
    const AllToAll call{Dtype::int8, 40};
    const Simulation earlier = finished(call, 1);
    const Simulation stale = finished(call, 2);
    const Simulation swapped = finished(call, 2);
    for (u64 i = 0; i < 200; ++i) stale.set(1, i, earlier.get(1, i));
    for (u64 i = 0; i < 40; ++i) {
      const u64 first = swapped.get(1, i);
      swapped.set(1, i, swapped.get(1, 80 + i));
      swapped.set(1, 80 + i, first);
    }
    check_verdict(stale.judge(&earlier), "stale data", {1});
    check_verdict(stale.judge(), "unexplained", {1});
    check_verdict(swapped.judge(&earlier), "misplaced block", {1});
  }

  TEST_CASE("an output of zeros, and an overflow that any order avoids, are recognised") {
    const auto filled = [](const Call& call, u64 bits) {
      const Simulation simulation = finished(call);
      for (u64 i = 0; i < simulation.jobs[2].output_count(); ++i) simulation.set(2, i, bits);
      return simulation.judge();
    };
    check_verdict(filled(AllReduce{Dtype::float32, Op::sum, 300}, 0), "zeros", {2});
    check_verdict(filled(AllGather{Dtype::int8, 300}, 0), "zeros", {2});
    check_verdict(filled(AllReduce{Dtype::float16, Op::avg, 300}, 0x7c00), "avoidable overflow", {2});
  }

  TEST_CASE("uneven blocks come in any order, and now and then a rank has none") {
    int out_of_order = 0;
    int silent = 0;
    for (u64 key = 0; key < 40; ++key) {
      const Simulation simulation{AllToAllV{Dtype::int8, 100}, 8, key};
      const Job& job = simulation.jobs[5];
      out_of_order += std::ranges::is_sorted(blocks_of(job, output), {}, &Block::offset) ? 0 : 1;
      for (const Job& each : simulation.jobs) {
        const auto empty = [&](Region buffer) {
          return std::ranges::count(blocks_of(each, buffer), 0U, &Block::count);
        };
        silent += empty(input) + empty(output) == 16 ? 1 : 0;
      }
    }
    CHECK((out_of_order > 15 && out_of_order < 40));
    CHECK((silent > 4 && silent < 20));
  }

  TEST_CASE("sentinels have pages of zeros, ones and -0.0, and each small integer in each lane") {
    std::set<u64> whole_pages;
    std::set<std::pair<u64, u64>> small;
    for (u64 key = 0; key < 200; ++key) {
      const Recipe recipe = make_move_recipe(Dtype::float32, Pattern::sentinels, 2, key);
      for (u64 page = 0; page < 4096; page += 1024) {
        std::set<u64> values;
        for (u64 i = page; i < page + 1024; ++i) {
          const u64 word = *values.insert(input_at(recipe, 1, i)).first;
          if (word < 256) small.emplace(word, i % 4);
        }
        if (values.size() == 1) whole_pages.insert(*values.begin());
      }
    }
    for (const u64 word : {0U, 0xffffffffU, 0x80000000U}) CHECK(whole_pages.contains(word));
    CHECK(small.size() == 256 * 4);
  }

  TEST_CASE("garbage gets no explanation, and points to no contributor") {
    std::mt19937_64 random{1};
    int explained = 0;
    for (int round = 0; round < 2000; ++round) {
      const Call call{random() % 2 == 0 ? Collective::all_reduce : Collective::broadcast,
                      static_cast<Dtype>(random() % 14), static_cast<Op>(random() % 6), 1 + random() % 40};
      const Simulation earlier = finished(call, random());
      const Simulation simulation = finished(call, random());
      for (u64 i = random() % call.count; i < call.count; ++i) {
        u64 bits = random();
        // If the last one were right by chance, the damage would not lie at the edge, and would be the
        // sender's.
        if (i + 1 == call.count && (bits & simulation.format.mask()) == simulation.get(0, i)) bits = ~bits;
        for (u32 rank = 0; rank < five_ranks; ++rank) simulation.set(rank, i, bits);
      }
      for (const Failure& failure : simulation.judge(&earlier)) {
        INFO(describe(call), ": ", failure.message);
        REQUIRE(failure.suspects.empty());
        explained += failure.site == "unexplained" ? 0 : 1;
      }
    }
    // One random byte is a single bit away from the right one now and then.
    CHECK(explained < 10);
  }

  TEST_CASE("failing cases fold into what they share") {
    std::vector<std::string> ids;
    for (const char* op : {"sum", "min", "max"}) {
      for (const int count : {1, 100, 4096, 4097, 9000, 20000}) {
        for (const char* rest : {"ranks=2", "ranks=8", "ranks=8,layout=inplace"})
          ids.push_back(std::string{"s/t/op="} + op + ",count=" + std::to_string(count) + "," + rest);
      }
    }
    const auto folded = [&](auto fails) {
      std::vector<std::string_view> failing;
      std::ranges::copy_if(ids, std::back_inserter(failing), fails);
      return shared_axes(failing, std::vector<std::string_view>{ids.begin(), ids.end()});
    };
    const auto count_of = [](const std::string& id) { return size_of_case(id).first; };
    CHECK(folded([&](auto& id) { return count_of(id) > 4096; }) ==
          "all have count >= 4097; every op, group size and layout is affected");
    CHECK(folded([&](auto& id) { return count_of(id) / 4000 == 1 && id == Has{"sum"}; }) ==
          Has{"all have op sum, count from 4096 to 4097;"});
    CHECK(folded([&](auto& id) { return id != Has{"inplace"}; }) == Has{"all have layout aligned;"});
    CHECK(folded([&](auto& id) { return id == Has{"inplace"}; }) == Has{"all have ranks 8, layout inplace;"});
  }
}

}  // namespace
}  // namespace dtest::testing
