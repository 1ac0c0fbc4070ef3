// Timing an operation of your own with `dtest bench`.
#pragma once

#include <dtest/test.hpp>

namespace dtest {

/// One case of a DTEST_BENCH. The options -d, -b, -e, --count and --scaling give its type and size.
struct Bench {
  Dtype dtype = Dtype::float32;
  std::size_t count = 0;  ///< Elements on each rank.
  std::size_t bytes = 0;  ///< What bandwidth is worked out from: those of `count`, unless you change it.
  double bus_factor = 1;  ///< Bus bandwidth over algorithm bandwidth.

  /// Call it once, on every rank. It times `operation`, which is called many times and must leave its work in
  /// the World's stream. `check` asserts on the result, before and after that.
  void time(const std::function<void()>& operation, const std::function<void()>& check = {}) const {
    timer(*this, operation, check);
  }

  std::function<void(const Bench&, const std::function<void()>&, const std::function<void()>&)> timer = {};
};

namespace detail {

/// A user's own collective or operation, as `dtest bench` times it. It has either `make` or `body`.
struct Subject {
  Test test;  ///< Without a sweep or a body.
  std::optional<Collective> collective;
  /// Gives a function that makes a Trial's call.
  std::function<std::function<void(const Trial&)>(World&, const Call&, Layout)> make;
  std::function<void(World&, Bench&, const Call&, Layout)> body;
};

std::vector<Subject>& subjects();

inline bool add_bench(Test test, void (*body)(World&, Bench&)) {
  subjects().push_back({std::move(test), std::nullopt, nullptr,
                        [body](World& world, Bench& bench, const Call&, Layout) { body(world, bench); }});
  return true;
}

}  // namespace detail
}  // namespace dtest

#define DTEST_DETAIL_BENCH(id, ...)                                      \
  static void id(::dtest::World&, ::dtest::Bench&);                      \
  [[maybe_unused]] static const bool DOCTEST_CAT(id, _added) =           \
      ::dtest::detail::add_bench(DTEST_DETAIL_DECLARE(__VA_ARGS__), id); \
  static void id([[maybe_unused]] ::dtest::World& world, ::dtest::Bench& bench)

/// DTEST_BENCH(name, decorators...) { ... }: the benchmark name/bench. The body sees `world` and `bench`.
#define DTEST_BENCH(...) DTEST_DETAIL_BENCH(DOCTEST_ANONYMOUS(dtest_bench_), __VA_ARGS__)
