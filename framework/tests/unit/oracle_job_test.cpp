#include "oracle/explain.hpp"
#include "oracle/host.hpp"
#include "oracle/walk.hpp"
#include "reference.hpp"
#include "runner/known_defects.hpp"
#include "support.hpp"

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

  std::vector<u64> send, receive;
  Job job;
};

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

  TEST_CASE("the host's blocks agree with the kernels' path, bit for bit") {
    each_reduction([](Dtype dtype, Op op) {
      for (const Pattern pattern : {Pattern::exact, Pattern::random, Pattern::special}) {
        for (const int ranks : {1, 3, 4}) {
          INFO(describe(AllReduce{dtype, op, 0}), " ", name(pattern), " at ", ranks);
          const Recipe recipe = make_recipe(dtype, op, pattern, ranks, 5);
          const Buffers host{recipe, 1100};
          const Buffers kernel{recipe, 1100};
          fill_on_host(host.job);
          fill_guards(kernel.job, 0, 1);
          fill_elements(kernel.job, {0, 1, 1100});
          REQUIRE((host.send == kernel.send && host.receive == kernel.receive));
          REQUIRE(verify_on_host(host.job).regions[output].wrong == 1100);

          host.reduce(1090);
          Summary expected;
          verify_elements(host.job, {0, 1, 1100}, expected);
          const Summary summary = verify_on_host(host.job);
          REQUIRE(memcmp(&summary, &expected, sizeof summary) == 0);
          REQUIRE(summary.regions[output].first() == 1090);
        }
      }
    });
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
      const Library library{"NCCL", version};
      return !known_wrong_output({library, "blocking", AllReduce{Dtype::float32, Op::avg, count}, 1},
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
    const Library library{"NCCL", 22809};
    CHECK(known_error({library, "blocking", AllReduce{Dtype::float8_e4m3, Op::avg, 1}, 1}, 4) ==
          Has{"onerank.cu"});
    CHECK(known_error({library, "blocking", AllReduce{Dtype::float8_e4m3, Op::avg, 1}, 1}, 1).empty());
    CHECK(known_error({library, "blocking", AllReduce{Dtype::float8_e4m3, Op::avg, 1}, 2}, 4).empty());
    CHECK(known_error({library, "blocking", AllReduce{Dtype::float16, Op::avg, 1}, 1}, 4).empty());
  }
}

}  // namespace
}  // namespace dtest::testing
