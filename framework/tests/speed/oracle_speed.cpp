// How fast the host fills and verifies a trial. docs/internals/figures.md explains the figures.
//
// oracle_speed [targets|types|layouts|small]...  prints those parts, or all.
#include <algorithm>
#include <array>
#include <cstdlib>
#include <functional>
#include <limits>
#include <map>
#include <vector>

#include "figure.hpp"
#include "oracle/host.hpp"
#include "oracle/walk.hpp"
#include "platform/registry.hpp"

namespace dtest::speed {
namespace {

using namespace oracle;

constexpr std::size_t large_bytes = std::size_t{64} << 20;
constexpr std::size_t second_half = large_bytes + 4096;
constexpr auto vector_names = std::to_array<const char*>({"baseline", "avx2", "avx512"});

struct Work {
  Dtype dtype;
  Op op = Op::sum;
  int ranks = 8;
  Pattern pattern = Pattern::exact;
  Collective collective = Collective::all_reduce;
  Layout layout{};

  [[nodiscard]] bool moves() const { return !reduces(collective); }
  [[nodiscard]] Recipe recipe() const {
    return moves() ? make_move_recipe(dtype, pattern, ranks, 1) : make_recipe(dtype, op, pattern, ranks, 1);
  }
  [[nodiscard]] std::string describe() const {
    return fmt::format("{} {} {}, {} ranks", name(pattern), name(dtype), moves() ? "move" : name(op), ranks);
  }
};

/// The least time of each action. They take turns, so that all meet the same load.
template <std::size_t N>
std::array<double, N> best_of(int rounds, const std::array<std::function<void()>, N>& actions) {
  std::array<double, N> best{};
  best.fill(std::numeric_limits<double>::infinity());
  for (int round = 0; round < rounds; ++round) {
    for (std::size_t i = 0; i < N; ++i) {
      const double start = thread_seconds();
      actions[i]();
      best[i] = std::min(best[i], thread_seconds() - start);
    }
  }
  return best;
}

class Bench {
 public:
  /// Bytes read and written, in GB/s. Each of the three touches two buffers.
  struct Rates {
    double fill, verify, copy;
  };

  Rates rates(const Work& work, std::size_t bytes, int rounds, Vectors vectors = widest_vectors()) {
    const Job job = job_for(work, bytes / size_of(work.dtype));
    const Job answered = job_for(work, job.count, second_half);
    fill_on_host(answered);
    answer(answered);
    const auto [fill, verify, copy] =
        best_of<3>(rounds, {[&] { fill_on_host(job, vectors); },
                            [&] { require_right(verify_on_host(answered, vectors)); },
                            [&] { memcpy(job.output.data, job.input.data, bytes); }});
    const double moved = 2e-9 * static_cast<double>(bytes);
    return {moved / fill, moved / verify, moved / copy};
  }

  /// Seconds for each GiB of the larger buffer: a fill and a verify, and a verify of an unwritten output.
  std::array<double, 2> seconds_per_gib(const Work& work) {
    const bool has_blocks = input_has_blocks(work.collective) || output_has_blocks(work.collective);
    const u64 elements = (work.pattern == Pattern::exact ? 4 << 20 : 1 << 20) / size_of(work.dtype);
    const u64 count = (has_blocks ? elements / static_cast<u64>(work.ranks) : elements) + 1;
    const Job job = job_for(work, count);
    const Job answered = job_for(work, count, second_half);
    fill_on_host(answered);
    answer(answered);
    const auto [fill, right, wrong] =
        best_of<3>(2, {[&] { fill_on_host(job); }, [&] { require_right(verify_on_host(answered)); },
                       [&] { verify_on_host(job); }});
    const double scale = 0x1p30 / static_cast<double>(job.bytes());
    return {(fill + right) * scale, wrong * scale};
  }

  /// Against the kernels' path, an element at a time, on the same processor.
  void small(const Work& work, u64 count) {
    constexpr int calls = 10;
    Job job = job_for(work, count);
    const Job answered = job_for(work, count, second_half);
    fill_on_host(answered);
    answer(answered);
    const auto batches = [&] {
      for (int call = 0; call < calls; ++call) {
        job.recipe = work.recipe();
        fill_on_host(job);
        require_right(verify_on_host(answered));
      }
    };
    const auto elements = [&] {
      job.recipe = work.recipe();
      fill_guards(job, 0, 1);
      fill_elements(job, {0, 1, count});
      Summary summary;
      verify_guards(answered, 0, 1, summary);
      verify_elements(answered, {0, 1, count}, summary);
      require_right(summary);
    };
    const auto [fast, slow] = best_of<2>(5, {batches, elements});
    print_figure(fmt::format("trial of {} {} (us, against element by element)", count, work.describe()),
                 fast / calls * 1e6, slow * 1e6);
  }

 private:
  static std::byte* first_element(const Memory& memory) {
    return static_cast<std::byte*>(memory.data()) + guard_bytes;
  }

  static std::unique_ptr<Runtime> bound_host() {
    auto host = make_host_runtime();
    host->bind(0, 1);
    return host;
  }

  Job job_for(const Work& work, u64 count, std::size_t offset = 0) {
    const Layout& layout = work.layout;
    std::byte* from = first_element(input_) + offset + layout.send_offset * size_of(work.dtype);
    std::byte* to = first_element(output_) + offset + layout.recv_offset * size_of(work.dtype);
    return {work.recipe(), 1, count, {from}, {layout.in_place ? from : to}, work.collective};
  }

  /// Does the library's part, by the kernels' path.
  [[gnu::flatten]] static void answer(const Job job) {
    const Format& format = job.recipe.format;
    for (u64 i = 0; i < job.output_count(); ++i) {
      const Expectation expected = expectation_of(job, i);
      store(format, job.output.data, i,
            expected.match == Expectation::Match::within    ? encode_float(format, expected.center)
            : expected.match == Expectation::Match::any_nan ? format.nan()
                                                            : expected.bits);
    }
  }

  static void require_right(const Summary& summary) {
    if (std::ranges::any_of(summary.regions, [](const Tally& tally) { return tally.wrong > 0; }))
      throw Error("a right output was refused");
  }

  // The memory that a trial gets.
  std::unique_ptr<Runtime> host_ = bound_host();
  Memory input_ = host_->allocate(2 * second_half);
  Memory output_ = host_->allocate(2 * second_half);
};

void print_rates(const std::string& what, const Bench::Rates& rates, const char* target = "-") {
  print_figure(fmt::format("fill {} (GB/s, against memcpy)", what), rates.fill, rates.copy, target);
  print_figure(fmt::format("verify {} (GB/s, against memcpy)", what), rates.verify, rates.copy, target);
}

void targets(Bench& bench) {
  constexpr int rounds = 15;
  for (const Dtype dtype :
       {Dtype::float32, Dtype::float64, Dtype::int32, Dtype::int64, Dtype::uint32, Dtype::uint64}) {
    const Work few{dtype, Op::sum, 2};
    const Work many{dtype, Op::sum, 4096};
    const Bench::Rates base = bench.rates(few, large_bytes, rounds);
    const Bench::Rates wide = bench.rates(many, large_bytes, rounds);
    print_rates(fmt::format("{}, 64 MiB, {}", few.describe(),
                            vector_names.at(static_cast<std::size_t>(widest_vectors()))),
                base, ">=0.7");
    print_figure(fmt::format("fill {} (GB/s, against 2 ranks)", many.describe()), wide.fill, base.fill,
                 ">=0.8");
    print_figure(fmt::format("verify {} (GB/s, against 2 ranks)", many.describe()), wide.verify, base.verify,
                 ">=0.8");
    if (widest_vectors() == Vectors::avx512 && format_of(dtype).is_signed)
      print_rates(few.describe() + ", 64 MiB, avx2", bench.rates(few, large_bytes, 3, Vectors::avx2));
  }
  for (const Dtype dtype : {Dtype::bfloat16, Dtype::float16}) {
    const Work work{dtype};
    print_rates(work.describe() + ", 64 MiB", bench.rates(work, large_bytes, rounds), ">=0.5");
  }
}

void types(Bench& bench) {
  for (const Dtype dtype : {Dtype::int8, Dtype::float8_e4m3, Dtype::float16, Dtype::int32, Dtype::float32,
                            Dtype::int64, Dtype::float64}) {
    for (const Work& work :
         {Work{dtype}, Work{dtype, Op::prod}, Work{dtype, Op::max}, Work{dtype, Op::avg, 7},
          Work{.dtype = dtype, .collective = Collective::broadcast}}) {
      print_rates(work.describe() + ", 64 MiB", bench.rates(work, large_bytes, 2));
    }
  }
}

void layouts(Bench& bench) {
  for (const Dtype dtype : {Dtype::float32, Dtype::bfloat16, Dtype::int8}) {
    const auto print = [&](const Work& work, const char* call = "") {
      const auto [right, wrong] = bench.seconds_per_gib(work);
      print_figure(
          fmt::format("fill and verify {}{} (s/GiB, against a verify of wrong data)", work.describe(), call),
          right, wrong);
    };
    print({dtype});
    print({.dtype = dtype, .layout = {true}}, ", in place");
    print({.dtype = dtype, .layout = {false, 1, 2}}, ", misaligned");
    print({.dtype = dtype, .collective = Collective::reduce_scatter}, ", reduce-scatter");
    print({.dtype = dtype, .collective = Collective::all_gather}, ", all-gather");
    print({.dtype = dtype, .collective = Collective::all_to_all}, ", all-to-all");
    print({.dtype = dtype, .collective = Collective::all_to_all_v}, ", uneven all-to-all");
    for (const Work& work : {Work{dtype, Op::avg}, Work{dtype, Op::avg, 7}, Work{dtype, Op::max}})
      print(work);
    for (const Op op : {Op::sum, Op::avg, Op::max}) print({dtype, op, 8, Pattern::random});
  }
}

void small(Bench& bench) {
  for (const u64 count : {u64{0}, u64{1}, u64{257}}) bench.small({Dtype::float32}, count);
  for (const Pattern pattern : {Pattern::exact, Pattern::random, Pattern::special}) {
    for (const Dtype dtype : {Dtype::float16, Dtype::int32, Dtype::float32, Dtype::float64}) {
      for (const Op op : {Op::sum, Op::prod, Op::max, Op::avg, Op::premulsum})
        bench.small({dtype, op, 7, pattern}, 4097);
    }
  }
}

}  // namespace
}  // namespace dtest::speed

int main(int argc, char** argv) try {
  using namespace dtest::speed;
  std::vector<std::string> parts{argv + 1, argv + argc};
  if (parts.empty()) parts = {"targets", "types", "layouts", "small"};
  const std::map<std::string, void (*)(Bench&)> all{
      {"targets", targets}, {"types", types}, {"layouts", layouts}, {"small", small}};
  Bench bench;
  for (const std::string& part : parts) {
    const auto found = all.find(part);
    if (found == all.end())
      throw dtest::Error("there is no part '" + part + "': choose from targets, types, layouts and small");
    found->second(bench);
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "oracle_speed: %s\n", error.what());
  return 2;
}
