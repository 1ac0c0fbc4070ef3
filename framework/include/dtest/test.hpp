// Declaring tests. Their assertions are doctest's.
#pragma once

#include <doctest/doctest.h>

#include <optional>

#include <dtest/needs.hpp>
#include <dtest/print.hpp>
#include <dtest/subcase.hpp>
#include <dtest/sweep.hpp>
#include <dtest/trial.hpp>
#include <dtest/world.hpp>

namespace dtest {

/// A decorator: the test is skipped in a job with fewer ranks, and never runs on a smaller group.
struct min_ranks {
  explicit min_ranks(int at_least) : count(at_least) {}
  int count;
};

/// A decorator: the test runs only if --suite or --case names its suite.
struct opt_in {};

/// A decorator: below this --level, the test runs only if --case names it.
struct from_level {
  explicit from_level(Level lowest) : level(lowest) {}
  Level level;
};

/// A decorator: `--algo all` and the level `full` do not repeat the test for each algorithm.
struct one_algorithm {};

/// A decorator: the test makes no other call of the library, so `--algo all` gives it only this one's
/// algorithms.
struct only_calls {
  Collective collective;
};

/// A decorator: the ranks exchange data in a way that dtest cannot see, so a failed check convicts nobody.
struct no_blame {};

/// A decorator: the deadline of each of the test's cases, in place of --timeout.
using timeout = doctest::timeout;

namespace detail {

struct Test {
  std::string suite;
  std::string name;
  std::string variant = {};  ///< Tells apart the tests that one macro declares.
  std::string written_name;  ///< As doctest's listings show it, before `name` is made unique.
  std::string file;
  unsigned line = 0;
  int min_ranks = 1;
  bool opt_in = false;
  bool no_blame = false;
  Level from_level = Level::smoke;
  bool one_algorithm = false;
  std::optional<Collective> only_call = {};  ///< Set if the test makes no other call of the library.
  bool connects_itself = false;              ///< Its World starts without a communicator.
  /// Shared by the tests of one user's collective, whose object lasts from case to case. Null for other
  /// tests.
  const void* subject = nullptr;
  /// If set, it leaves points out of the sweep.
  std::function<bool(const Value* point)> admits = {};
  std::vector<needs> needed = {};
  double timeout = 0;
  bool skip = false;
  bool should_fail = false;
  bool may_fail = false;
  int expected_failures = 0;
  std::function<std::vector<Product>(const Scope&)> sweep = {};
  std::function<void(World&, const Value* point)> body = {};
};

inline Test from_doctest(const doctest::TestCaseData& data) {
  return {.suite = data.m_test_suite == nullptr ? "" : data.m_test_suite,
          .name = data.m_name,
          .written_name = data.m_name,
          .file = data.m_file.c_str(),
          .line = data.m_line,
          .timeout = data.m_timeout,
          .skip = data.m_skip,
          .should_fail = data.m_should_fail,
          .may_fail = data.m_may_fail,
          .expected_failures = data.m_expected_failures};
}

bool add_test(Test test);

/// Adds tests that are known only once `main` has begun.
using TestSource = std::vector<Test> (*)();
std::vector<TestSource>& test_sources();

template <class... Decorators>
Test declare(const char* file, unsigned line, const doctest::detail::TestSuite& suite,
             const std::string& name, const Decorators&... decorators) {
  doctest::detail::TestCase data{nullptr, file, line, suite};
  data.m_name = name.c_str();
  int least = 1;
  Level lowest = Level::smoke;
  std::vector<needs> needed = {};
  std::optional<Collective> only_call;
  [[maybe_unused]] const auto apply = [&]<class Decorator>(const Decorator& decorator) {
    if constexpr (std::is_same_v<Decorator, min_ranks>) {
      least = decorator.count;
    } else if constexpr (std::is_same_v<Decorator, needs>) {
      needed.push_back(decorator);
    } else if constexpr (std::is_same_v<Decorator, only_calls>) {
      only_call = decorator.collective;
    } else if constexpr (std::is_same_v<Decorator, from_level>) {
      lowest = decorator.level;
    } else if constexpr (!std::is_same_v<Decorator, opt_in> && !std::is_same_v<Decorator, no_blame> &&
                         !std::is_same_v<Decorator, one_algorithm>) {
      decorator.fill(data);
    }
  };
  (apply(decorators), ...);
  Test test = from_doctest(data);
  test.min_ranks = least;
  test.from_level = lowest;
  test.only_call = only_call;
  test.one_algorithm = (std::is_same_v<Decorators, one_algorithm> || ...);
  test.no_blame = (std::is_same_v<Decorators, no_blame> || ...);
  test.needed = std::move(needed);
  test.opt_in = (std::is_same_v<Decorators, opt_in> || ...);
  return test;
}

bool add_case(Test test, void (*body)(World&));

/// `make(scope)` gives a Sweep, and `body(world, point)` takes one of its points.
template <class Make, class Body>
bool add_sweep(Test test, Make make, Body body) {
  using Point = typename std::invoke_result_t<Make, const Scope&>::Point;
  const auto named = std::make_shared<std::vector<NamedValues>>();
  test.sweep = [make = std::move(make), named](const Scope& scope) {
    std::vector<Product> products = make(scope).products;
    *named = named_values(products);
    return products;
  };
  test.body = [body = std::move(body), named](World& world, [[maybe_unused]] const Value* values) {
    [&]<std::size_t... I>(std::index_sequence<I...>) {
      body(world, Point{from_value<std::tuple_element_t<I, Point>>(*named, I, values[I])...});
    }(std::make_index_sequence<std::tuple_size_v<Point>>{});
  };
  return add_test(std::move(test));
}

/// A base for a test's body. The fixture is made from the point if it has a constructor for that.
template <class Fixture>
struct WithFixture : Fixture {
  WithFixture() = default;
  template <class Point>
  explicit WithFixture(const Point& point)
    requires(!std::is_aggregate_v<Fixture>) && std::is_constructible_v<Fixture, const Point&>
      : Fixture(point) {}
  template <class Point>
  explicit WithFixture(const Point& /*point*/) : Fixture() {}

  World& world = current_world();
};

}  // namespace detail
}  // namespace dtest

#define DTEST_DETAIL_DECLARE(...)                                                                   \
  ::dtest::detail::declare(__FILE__, __LINE__, doctest_detail_test_suite_ns::getCurrentTestSuite(), \
                           __VA_ARGS__)

#define DTEST_DETAIL_CASE(id, ...)                                      \
  static void id(::dtest::World&);                                      \
  [[maybe_unused]] static const bool DOCTEST_CAT(id, _added) =          \
      ::dtest::detail::add_case(DTEST_DETAIL_DECLARE(__VA_ARGS__), id); \
  static void id([[maybe_unused]] ::dtest::World& world)

#define DTEST_DETAIL_SWEEP(id, name, sweep, ...)                                                      \
  static auto DOCTEST_CAT(id, _sweep)([[maybe_unused]] const ::dtest::Scope& scope) { return sweep; } \
  using DOCTEST_CAT(id, _point) = decltype(DOCTEST_CAT(id, _sweep)({}))::Point;                       \
  static void id(::dtest::World&, const DOCTEST_CAT(id, _point)&);                                    \
  [[maybe_unused]] static const bool DOCTEST_CAT(id, _added) = ::dtest::detail::add_sweep(            \
      DTEST_DETAIL_DECLARE(name __VA_OPT__(, ) __VA_ARGS__), DOCTEST_CAT(id, _sweep), id);            \
  static void id([[maybe_unused]] ::dtest::World& world,                                              \
                 [[maybe_unused]] const DOCTEST_CAT(id, _point) & point)

#define DTEST_DETAIL_CASE_FIXTURE(id, Fixture, ...)                             \
  namespace {                                                                   \
  struct id : ::dtest::detail::WithFixture<Fixture> {                           \
    void dtest_body();                                                          \
  };                                                                            \
  }                                                                             \
  DTEST_DETAIL_CASE(DOCTEST_CAT(id, _case), __VA_ARGS__) { id{}.dtest_body(); } \
  void id::dtest_body()

#define DTEST_DETAIL_SWEEP_FIXTURE(id, Fixture, ...)                                       \
  namespace {                                                                              \
  struct id : ::dtest::detail::WithFixture<Fixture> {                                      \
    using WithFixture::WithFixture;                                                        \
    template <class Point>                                                                 \
    void dtest_body(const Point& point);                                                   \
  };                                                                                       \
  }                                                                                        \
  DTEST_DETAIL_SWEEP(DOCTEST_CAT(id, _case), __VA_ARGS__) { id{point}.dtest_body(point); } \
  template <class Point>                                                                   \
  void id::dtest_body([[maybe_unused]] const Point& point)

/// As the two below, with the members of a fixture in the body.
#define DTEST_CASE_FIXTURE(Fixture, ...) \
  DTEST_DETAIL_CASE_FIXTURE(DOCTEST_ANONYMOUS(dtest_fixture_), Fixture, __VA_ARGS__)
#define DTEST_SWEEP_FIXTURE(Fixture, ...) \
  DTEST_DETAIL_SWEEP_FIXTURE(DOCTEST_ANONYMOUS(dtest_fixture_), Fixture, __VA_ARGS__)

/// DTEST_CASE(name, decorators...) { ... }: one case. The body sees `world`.
#define DTEST_CASE(...) DTEST_DETAIL_CASE(DOCTEST_ANONYMOUS(dtest_case_), __VA_ARGS__)

/// DTEST_SWEEP(name, sweep, decorators...) { ... }: a case for each point. The body sees `world` and `point`.
#define DTEST_SWEEP(...) DTEST_DETAIL_SWEEP(DOCTEST_ANONYMOUS(dtest_sweep_), __VA_ARGS__)
