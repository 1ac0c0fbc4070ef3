#include <algorithm>

#include "backend/registry.hpp"
#include "core/spelling.hpp"
#include "oracle/diagnosis/explain.hpp"
#include "oracle/host.hpp"
#include "oracle/packs.hpp"
#include "reference.hpp"
#include "support.hpp"
#include "world/known_defects.hpp"

namespace dtest::testing {
namespace {

using namespace oracle;

void download(void* to, const void* from, std::size_t bytes) { memcpy(to, from, bytes); }

struct Buffers {
  Buffers(const Recipe& recipe, u64 count, bool in_place = false)
      : send(count + 65), receive(count + 65), job{recipe, recipe.ranks - 1, count} {
    job.input.data = reinterpret_cast<std::byte*>(send.data()) + guard_bytes + recipe.format.bytes;
    job.output.data = in_place ? job.input.data : reinterpret_cast<std::byte*>(receive.data()) + guard_bytes;
  }

  void reduce(u64 end) const {
    Reference reference{job.recipe, 1};
    for (u64 i = 0; i < end; ++i) store(job.recipe.format, job.output.data, i, reference.reduce(i));
  }

  /// As `reduce`. The reference cannot overflow, so that pattern gets the oracle's own answer.
  void answer(u64 end) const {
    if (job.recipe.overflows == 0) return reduce(end);
    for (u64 i = 0; i < end; ++i)
      store(job.recipe.format, job.output.data, i, expected_at(job.recipe, i).bits);
  }

  std::vector<u64> send, receive;
  Job job;
};

/// Every kind that this processor has.
std::vector<Vectors> all_vectors() {
  std::vector<Vectors> kinds;
  for (int kind = 0; kind <= static_cast<int>(widest_vectors()); ++kind)
    kinds.push_back(static_cast<Vectors>(kind));
  return kinds;
}

/// Fills and verifies as three threads of the pack kernels do. Returns how many packs went element by
/// element.
template <bool Fills>
u64 take_in_packs(const Job& job, Summary& summary) {
  u64 left = 0;
  for (const Region region : {input, output}) {
    if (!Fills && region == input && !job.keeps_input()) continue;
    for (u64 thread = 0; thread < 3; ++thread) {
      walk_packs<Fills>(job, region, thread, 3, [&](Stride rest) {
        ++left;
        if (Fills) return region == input ? fill_input(job, rest) : fill_output(job, rest);
        region == input ? verify_input(job, rest, summary) : verify_output(job, rest, summary);
      });
    }
  }
  return left;
}

/// Gives `job` memory at alignments that `choice` picks, and holds the fast paths against the plain one.
void check_against_elements(Job job, u64 choice) {
  const Format& format = job.recipe.format;
  const u64 half = job.count * job.recipe.ranks * format.bytes / 8 + 100;
  std::vector<u64> memory(2 * half);
  job.input.data = reinterpret_cast<std::byte*>(memory.data()) + guard_bytes + choice % 16 * format.bytes;
  job.output.data =
      reinterpret_cast<std::byte*>(&memory[half]) + guard_bytes + choice / 16 % 16 * format.bytes;
  if (choice % 3 == 0 && !has_root(job.collective) &&
      input_has_blocks(job.collective) != output_has_blocks(job.collective)) {
    job.nested = true;
    job.output.data = job.input.data;
    (input_has_blocks(job.collective) ? job.output : job.input).data += job.rank * job.count * format.bytes;
  }
  fill_guards(job, 0, 1);
  const std::vector<u64> empty = memory;
  fill_elements(job, {0, 1, job.elements()});
  const std::vector<u64> filled = memory;
  Summary unused;
  for (const bool on_host : {true, false}) {
    if (!on_host && job.recipe.sentinels != 0) continue;  // Its kernels go element by element.
    std::ranges::copy(empty, memory.begin());
    on_host ? fill_on_host(job) : void(take_in_packs<true>(job, unused));
    REQUIRE(memory == filled);
  }

  const auto takes_any_nan = [&](u64 i) {
    return i < job.output_count() && expected_output(job, i).match == Expectation::Match::any_nan;
  };
  for (u64 i = 0; i < job.output_count(); ++i)
    store(format, job.output.data, i, takes_any_nan(i) ? format.nan() : expected_output(job, i).bits);
  // At most the two ends of the input, and of three stretches in each block of the output.
  if (job.recipe.sentinels == 0) REQUIRE(take_in_packs<false>(job, unused) <= 3 + 3 * job.recipe.ranks);
  Summary expected;
  for (const Region region : {input, output}) {
    const u64 count = region == output || job.keeps_input() ? bytes_beside(job, region) / format.bytes : 0;
    for (u64 i = choice / 256 % 37; i < count; i += 37) {
      // A NaN with another payload is still right.
      store(format, start_of(job, region), i,
            region == output && takes_any_nan(i) ? 0 : load(format, start_of(job, region), i) ^ 1);
      expected.regions[region].add(i);
    }
  }
  const Summary on_host = verify_on_host(job);
  Summary in_packs;
  job.recipe.sentinels == 0 ? void(take_in_packs<false>(job, in_packs))
                            : verify_elements(job, {0, 1, job.elements()}, in_packs);
  REQUIRE(memcmp(&on_host, &expected, sizeof expected) == 0);
  REQUIRE(memcmp(&in_packs, &expected, sizeof expected) == 0);
}

/// The value that is nearest by search, with ties to the even one.
u64 nearest_by_search(const Format& format, double value) {
  u64 low = 0;
  while (low < format.largest && decode_float(format, low + 1) <= value)
    low += low + 64 < format.largest && decode_float(format, low + 64) <= value ? 64U : 1U;
  const double below = value - decode_float(format, low);
  const double above = decode_float(format, low + 1) - value;
  return below < above || (below == above && low % 2 == 0) ? low : low + 1;
}

TEST_SUITE("oracle") {
  TEST_CASE("narrow floats have their published values") {
    const auto value = [](Dtype dtype, u64 bits) { return decode_float(format_of(dtype), bits); };
    CHECK(value(Dtype::float16, 0x7bff) == 65504);
    CHECK(value(Dtype::float16, 0x8001) == -0x1p-24);
    CHECK(value(Dtype::float16, 0x3555) == 0.333251953125);
    CHECK(std::isinf(value(Dtype::float16, 0x7c00)));
    CHECK(value(Dtype::bfloat16, 0x4049) == 3.140625);
    CHECK(value(Dtype::bfloat16, 1) == 0x1p-133);
    CHECK(value(Dtype::float8_e4m3, 0x7e) == 448);
    CHECK(value(Dtype::float8_e4m3, 1) == 0x1p-9);
    CHECK(std::isnan(value(Dtype::float8_e4m3, 0x7f)));
    CHECK(value(Dtype::float8_e5m2, 0x7b) == 57344);
    CHECK(encode_float(format_of(Dtype::float16), 65520) == 0x7c00);
    CHECK(encode_float(format_of(Dtype::float8_e4m3), -1e9) == 0xfe);
  }

  TEST_CASE("narrow floats round to nearest even") {
    for (const Dtype dtype : {Dtype::float8_e4m3, Dtype::float8_e5m2, Dtype::float16, Dtype::bfloat16}) {
      const Format format = format_of(dtype);
      for (u64 bits = 0; bits < format.largest; bits += bits < 1100 ? 1 : 37) {
        const double low = decode_float(format, bits);
        for (const double part : {0.0, 0.25, 0.5, 0.75}) {
          const double value = low + part * (decode_float(format, bits + 1) - low);
          REQUIRE(encode_float(format, value) == nearest_by_search(format, value));
        }
      }
    }
  }

  TEST_CASE("the host's batches agree with the kernels' path, bit for bit, in every kind of vectors") {
    each_reduction([](Dtype dtype, Op op) {
      for (const Pattern pattern :
           {Pattern::exact, Pattern::random, Pattern::special, Pattern::overflow, Pattern::sentinels}) {
        for (const int ranks : {1, 3, 4}) {
          if (pattern >= Pattern::overflow && why_untestable(dtype, op, ranks, pattern)) continue;
          INFO(describe(AllReduce{dtype, op, 0}), " ", name(pattern), " at ", ranks);
          const Recipe recipe = make_recipe(dtype, op, pattern, ranks, 5, {ranks != 3, ranks != 3});
          const Buffers kernel{recipe, 1100};
          fill_guards(kernel.job, 0, 1);
          fill_elements(kernel.job, {0, 1, 1100});
          for (const Vectors vectors : all_vectors()) {
            const Buffers host{recipe, 1100};
            fill_on_host(host.job, vectors);
            REQUIRE((host.send == kernel.send && host.receive == kernel.receive));
            REQUIRE(verify_on_host(host.job, vectors).regions[output].wrong == 1100);
          }

          kernel.answer(1090);
          Summary expected;
          verify_elements(kernel.job, {0, 1, 1100}, expected);
          for (const Vectors vectors : all_vectors()) {
            const Summary summary = verify_on_host(kernel.job, vectors);
            REQUIRE(memcmp(&summary, &expected, sizeof summary) == 0);
            REQUIRE(summary.regions[output].first() == 1090);
          }
        }
      }
    });
  }

  TEST_CASE("one wrong element shows in any lane, batch and buffer") {
    for (const Dtype dtype :
         {Dtype::uint8, Dtype::float16, Dtype::int32, Dtype::float32, Dtype::uint64, Dtype::float64}) {
      for (const auto& [op, pattern] : {std::pair{Op::sum, Pattern::exact},
                                        {Op::avg, Pattern::exact},
                                        {Op::max, Pattern::random},
                                        {Op::sum, Pattern::special}}) {
        INFO(describe(AllReduce{dtype, op, 0}), " ", name(pattern));
        const Buffers buffers{make_recipe(dtype, op, pattern, 3, 8), 1100};
        const Job& job = buffers.job;
        const Format& format = job.recipe.format;
        fill_on_host(job);
        buffers.answer(1100);
        // 67 is prime, so these meet 17 different lanes.
        for (u64 index = 1099 % 67; index < 1100; index += 67) {
          for (const Region region : {output, input}) {
            const u64 right = load(format, start_of(job, region), index);
            store(format, start_of(job, region), index,
                  region == input ? right ^ 1 : poison_at(job.recipe, index));
            for (const Vectors vectors : all_vectors()) {
              const oracle::Tally tally = verify_on_host(job, vectors).regions[region];
              REQUIRE((tally.wrong == 1 && tally.first() == index));
            }
            store(format, start_of(job, region), index, right);
          }
        }
      }
    }
  }

  TEST_CASE("the host and the kernels' packs agree with single elements in every collective and alignment") {
    constexpr u32 collectives = static_cast<u32>(Collective::send_recv) + 1;
    for (u32 turn = 0; turn < dtype_names.size() * 8 * collectives; ++turn) {
      const auto dtype = static_cast<Dtype>(turn % dtype_names.size());
      const auto collective = static_cast<Collective>(turn / dtype_names.size() % collectives);
      const u64 key = mix64(turn + 1);
      const int ranks = 3 + static_cast<int>(key % 2);
      const Op op = key % 5 == 0 ? Op::max : Op::sum;
      const Pattern pattern = turn % 13 == 0 ? Pattern::sentinels : Pattern::exact;
      const Recipe recipe = reduces(collective) ? make_recipe(dtype, op, pattern, ranks, key)
                                                : make_move_recipe(dtype, pattern, ranks, key);
      // Some blocks are longer than a batch of the host's.
      const u64 count = (turn % 11 == 0 ? 4096 : 1) + (key >> 8) % 150;
      const Job job{recipe, static_cast<u32>(key >> 20) % recipe.ranks, count, {}, {}, collective, 1};
      INFO(name(collective), " of ", count, " ", name(dtype), " in turn ", turn);
      check_against_elements(job, key >> 24);
    }
  }

  TEST_CASE("explaining a few wrong elements in 4 GiB reads little of it") {
    const Buffers buffers{make_recipe(Dtype::int32, Op::sum, Pattern::exact, 3, 9), 0};
    Job job = buffers.job;
    job.count = u64{1} << 30;
    const std::array<u64, 3> wrong{5, job.count / 3, job.count - 7};
    Summary summary;
    for (const u64 index : wrong) summary.regions[output].add(index);
    u64 read = 0;
    const auto make_up = [&](void* to, const void* from, std::size_t bytes) {
      const u64 first = static_cast<u64>(static_cast<const std::byte*>(from) - job.output.data) / 4;
      REQUIRE((read += bytes) < 20 << 20);
      for (u64 i = 0; i < bytes / 4; ++i) {
        const auto flip = static_cast<u64>(std::ranges::count(wrong, first + i)) << 9;
        store(job.recipe.format, to, i, expected_at(job.recipe, first + i).bits ^ flip);
      }
    };
    const Finding finding = explain({job, summary, make_up}, output);
    CHECK(finding.text == Has{"\n[5]  expected"});
    CHECK(finding.text == Has{"\n[1073741817]  expected"});
    REQUIRE(finding.clue.hypotheses.size() == 1);
    CHECK(finding.clue.hypotheses.front().cause == Diagnosis::flipped);
  }

  TEST_CASE("division and conversion without their instructions are exact") {
    std::mt19937_64 random{1};
    for (int round = 0; round < 100'000; ++round) {
      const auto ranks =
          static_cast<u32>(max_ranks - random() % max_ranks) >> (round % 16) | (round % 2 == 0 ? 0 : 1);
      if (ranks == 0) continue;
      // Just at a multiple and just below it, where rounding would show.
      const u64 value = (round % 7 == 0 ? ~u64{0} : random() >> random() % 64) / ranks * ranks - random() % 2;
      const auto low = static_cast<u32>(value) / ranks * ranks - static_cast<u32>(random() % 2);
      const auto whole = static_cast<std::int64_t>(value) >> 10;
      if (quotient(value, ranks) != value / ranks || quotient(low, ranks) != low / ranks ||
          to_double(static_cast<u64>(whole)) != static_cast<double>(whole))
        FAIL(value, " and ", low, " by ", ranks);
    }
  }

  TEST_CASE("one changed bit shows in its own region, and in no other") {
    for (u32 region = 0; region < region_count; ++region) {
      const Buffers buffers{make_recipe(Dtype::int32, Op::sum, Pattern::exact, 3, 9), 40};
      fill_on_host(buffers.job);
      buffers.reduce(40);
      start_of(buffers.job, region)[8] ^= std::byte{1};
      const Summary summary = verify_on_host(buffers.job);
      for (u32 other = 0; other < region_count; ++other)
        CHECK(summary.regions[other].wrong == (other == region ? 1 : 0));
      constexpr std::array words{"1 of 40 output elements wrong, in 2..2\n[2]  expected ",
                                 "changed by the call, in 2..2",
                                 "before the output: 1 byte changed, at offsets -248..-248",
                                 "after the output: 1 byte changed, at offsets 168..168",
                                 "before the input",
                                 "after the input"};
      CHECK(explain({buffers.job, summary, download}, static_cast<Region>(region)).text ==
            Has{words.at(region)});
    }
  }

  TEST_CASE("NCCL's one-rank tail is known only where and how it happens") {
    const auto known = [](int version, u64 count, u64 written, bool garbage = false) {
      const Buffers buffers{make_recipe(Dtype::float32, Op::avg, Pattern::exact, 1, 2), count};
      fill_on_host(buffers.job);
      buffers.reduce(written);
      if (garbage) store(buffers.job.recipe.format, buffers.job.output.data, count - 1, 0);

      return !KnownDefects{nccl_defects(version)}
                  .of_wrong_output({"blocking", AllReduce{Dtype::float32, Op::avg, count}, 1},
                                   {buffers.job, verify_on_host(buffers.job), download})
                  .empty();
    };
    CHECK(known(22809, 4097, 4096));
    CHECK_FALSE(known(22907, 4097, 4096));
    CHECK_FALSE(known(22809, 4097, 4095));
    CHECK_FALSE(known(22809, 4096, 4095));
    CHECK_FALSE(known(22809, 4097, 4096, true));
  }

  TEST_CASE("NCCL's refusal of one-rank float8 is known only for that call and code") {
    const KnownDefects defects{nccl_defects(22809)};
    CHECK(defects.of_error({"blocking", AllReduce{Dtype::float8_e4m3, Op::avg, 1}, 1}, 4) ==
          Has{"onerank.cu"});
    CHECK(defects.of_error({"blocking", AllReduce{Dtype::float8_e4m3, Op::avg, 1}, 1}, 1).empty());
    CHECK(defects.of_error({"blocking", AllReduce{Dtype::float8_e4m3, Op::avg, 1}, 2}, 4).empty());
    CHECK(defects.of_error({"blocking", AllReduce{Dtype::float16, Op::avg, 1}, 1}, 4).empty());
  }
}

}  // namespace
}  // namespace dtest::testing
