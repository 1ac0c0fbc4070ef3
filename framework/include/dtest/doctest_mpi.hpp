// The interface of doctest's MPI extension: include this in place of <doctest/extensions/doctest_mpi.h>, and
// link to dtest::main. docs/guide/writing-tests.md has the details.
#pragma once

#if defined(DOCTEST_CONFIG_IMPLEMENT) && !defined(DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN)
#error "dtest::main starts MPI and runs the tests: remove your main() and DOCTEST_CONFIG_IMPLEMENT"
#endif

#include <type_traits>

#include <dtest/test.hpp>

namespace dtest::detail {

template <int Ranks>
using MpiTestBody = void (*)(int rank, int size, MPI_Comm comm, std::integral_constant<int, Ranks>);

template <int Ranks>
bool add_mpi_test(const doctest::TestCaseData& data, MpiTestBody<Ranks> body) {
  static_assert(Ranks > 0, "MPI_TEST_CASE needs at least one rank");
  Test test = from_doctest(data);
  test.min_ranks = Ranks;
  test.sweep = [](const Scope& scope) {
    std::vector<Product> products(1);
    if (scope.ranks >= Ranks)
      products.front().push_back({"ranks", [](const Scope&) { return std::vector<Value>{Ranks}; }});
    return products;
  };
  test.body = [body](World& world, const Value*) {
    // --ranks can ask for a larger group.
    if (world.size() != Ranks) world.skip("written for a group of exactly " + std::to_string(Ranks));
    body(world.rank(), Ranks, world.mpi(), {});
  };
  return add_test(std::move(test));
}

}  // namespace dtest::detail

// NOLINTBEGIN(bugprone-macro-parentheses): `name` continues a product with doctest's decorators.
#define DTEST_DETAIL_MPI_CASE(id, name, ranks)                                                         \
  static void id(int, int, MPI_Comm, std::integral_constant<int, (ranks)>);                            \
  [[maybe_unused]] static const bool DOCTEST_CAT(id, _added) = ::dtest::detail::add_mpi_test<(ranks)>( \
      doctest::detail::TestCase(nullptr, __FILE__, __LINE__,                                           \
                                doctest_detail_test_suite_ns::getCurrentTestSuite()) *                 \
          name,                                                                                        \
      id);                                                                                             \
  static void id([[maybe_unused]] int test_rank, [[maybe_unused]] int test_nb_procs,                   \
                 [[maybe_unused]] MPI_Comm test_comm,                                                  \
                 [[maybe_unused]] std::integral_constant<int, (ranks)> test_nb_procs_as_int_constant)
// NOLINTEND(bugprone-macro-parentheses)

#define DTEST_DETAIL_ON_RANK(rank, assertion, ...)                                                           \
  do {                                                                                                       \
    static_assert(static_cast<int>(rank) >= 0 &&                                                             \
                      static_cast<int>(rank) < std::decay_t<decltype(test_nb_procs_as_int_constant)>::value, \
                  "this MPI_TEST_CASE has no such rank");                                                    \
    if (test_rank == static_cast<int>(rank)) assertion(__VA_ARGS__);                                         \
  } while (false)

/// MPI_TEST_CASE(name, n) { ... }: one case on the first n ranks. The body sees `test_comm`, `test_rank`,
/// `test_nb_procs` and `test_nb_procs_as_int_constant`.
#define DOCTEST_MPI_TEST_CASE(name, ranks) \
  DTEST_DETAIL_MPI_CASE(DOCTEST_ANONYMOUS(dtest_mpi_case_), name, ranks)

// Only `rank`, which is a constant, evaluates the expression.
#define DOCTEST_MPI_WARN(rank, ...) DTEST_DETAIL_ON_RANK(rank, DOCTEST_WARN, __VA_ARGS__)
#define DOCTEST_MPI_CHECK(rank, ...) DTEST_DETAIL_ON_RANK(rank, DOCTEST_CHECK, __VA_ARGS__)
#define DOCTEST_MPI_REQUIRE(rank, ...) DTEST_DETAIL_ON_RANK(rank, DOCTEST_REQUIRE, __VA_ARGS__)
#define DOCTEST_MPI_WARN_FALSE(rank, ...) DTEST_DETAIL_ON_RANK(rank, DOCTEST_WARN_FALSE, __VA_ARGS__)
#define DOCTEST_MPI_CHECK_FALSE(rank, ...) DTEST_DETAIL_ON_RANK(rank, DOCTEST_CHECK_FALSE, __VA_ARGS__)
#define DOCTEST_MPI_REQUIRE_FALSE(rank, ...) DTEST_DETAIL_ON_RANK(rank, DOCTEST_REQUIRE_FALSE, __VA_ARGS__)

#ifndef DOCTEST_CONFIG_NO_SHORT_MACRO_NAMES
#define MPI_TEST_CASE DOCTEST_MPI_TEST_CASE
#define MPI_WARN DOCTEST_MPI_WARN
#define MPI_CHECK DOCTEST_MPI_CHECK
#define MPI_REQUIRE DOCTEST_MPI_REQUIRE
#define MPI_WARN_FALSE DOCTEST_MPI_WARN_FALSE
#define MPI_CHECK_FALSE DOCTEST_MPI_CHECK_FALSE
#define MPI_REQUIRE_FALSE DOCTEST_MPI_REQUIRE_FALSE
#endif
