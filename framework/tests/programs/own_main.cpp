// A program with a main, a set-up, axes, fixtures and a benchmark of its own, for test_daily_use.py.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>

#include <dtest/dtest.hpp>

namespace {

using namespace dtest;

bool has_begun = false;
bool is_set_up = false;

void fail_if_asked(std::string_view step) {
  const char* const asked = std::getenv("FAIL_IN");
  if (asked != nullptr && asked == step) throw std::runtime_error("the licence server is away");
}

DTEST_PROGRAM(
        .set_up =
            [] {
              fail_if_asked("set_up");
              MPI_Barrier(MPI_COMM_WORLD);
              is_set_up = true;
            },
        .tear_down =
            [] {
              std::puts("torn down");
              fail_if_asked("tear_down");
            },
        .mpi_thread_multiple = true);

enum class Order : std::uint8_t { row_major, column_major };
struct Model {
  int hidden;
  int heads;
};

struct Scaled {
  explicit Scaled(const std::tuple<int>& point) : scale(10 * std::get<0>(point)) {}
  int scale;
};
struct Sized {
  int ranks = current_world().size();
};

TEST_SUITE("own") {
  DTEST_CASE("program") {
    int level = 0;
    MPI_Query_thread(&level);
    CHECK((has_begun && is_set_up && level == MPI_THREAD_MULTIPLE));
  }

  DTEST_SWEEP("axes",
              axis("path", {"push", "pull <&> wait"}) *
                  named_axis<Order>("order", {{"row", Order::row_major}, {"column", Order::column_major}}) *
                  named_axis<Model>("model", {{"small", {64, 4}}, {"large", {4096, 32}}}) *
                  axis("tile", {8})) {
    const auto& [path, order, model, tile] = point;
    if (world.rank() == 0)
      std::printf("point: %s|%d|%d|%d\n", path.c_str(), static_cast<int>(order), model.hidden / model.heads,
                  tile);
  }

  DTEST_SWEEP_FIXTURE(Scaled, "swept fixture", axis("n", {1, 2})) { CHECK(scale == 10 * std::get<0>(point)); }
  DTEST_CASE_FIXTURE(Sized, "decorated fixture", min_ranks{3}) { CHECK(ranks >= 3); }

  DTEST_SWEEP("small floats",
              dtypes(Dtype::float16, Dtype::bfloat16, Dtype::float8_e4m3, Dtype::float8_e5m2)) {
    const Dtype dtype = std::get<0>(point);
    const std::vector<double> values = random_values(dtype, 1000, world.seed(), -2, 2);
    CHECK(world.download(world.upload(values, dtype)) == values);
    CHECK((std::ranges::min(values) <= -1.75 && std::ranges::max(values) >= 1.75));
    // Halfway between two values, a tie goes to the even one.
    const double half = precision_of(dtype).roundoff;
    CHECK(world.download(world.upload({1 + half, 1 + 3 * half}, dtype)) == std::vector{1.0, 1 + 4 * half});
    CHECK(std::isnan(world.download(world.allocate(dtype, 1)).front()));
  }

  DTEST_BENCH("transpose") {
    const auto count =
        bench.count / static_cast<std::size_t>(world.size()) * static_cast<std::size_t>(world.size());
    const AnyBuffer input = world.upload(std::vector<double>(count, world.rank()), bench.dtype);
    const AnyBuffer output = world.allocate(bench.dtype, count);
    bench.time(
        [&] {
          if (std::getenv("FAIL_IN") == nullptr) world.all_to_all(input, output);
        },
        [&] { CHECK(world.download(output).back() == world.size() - 1); });
  }

  DTEST_BENCH("forgetful", opt_in{}) { CHECK(bench.count > 0); }
}

}  // namespace

int main(int argc, char** argv) {
  has_begun = true;
  return dtest::run_main(argc, argv);
}
