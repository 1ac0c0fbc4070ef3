#include <numeric>

#include <dtest/dtest.hpp>

#include "built_in.hpp"
#include "extensions.hpp"
#include "real_jobs.hpp"

using namespace dtest;

namespace {

struct LibraryReduceScatter : BuiltIn {
  static void reduce_scatter(World& world, View input, View output, Op op) {
    world.reduce_scatter(input, output, op);
  }
};

}  // namespace

DTEST_CASE("gives each rank the sum of its own block", no_blame{}, only_calls{Collective::reduce_scatter}) {
  std::vector<long> values(static_cast<std::size_t>(world.size()));
  std::iota(values.begin(), values.end(), 1);
  auto own = world.upload(std::vector{-1L});
  world.reduce_scatter(world.upload(values), own, Op::sum);
  CHECK(world.download(own).front() == (world.rank() + 1L) * world.size());
}

DTEST_CONFORMANCE("reducescatter", LibraryReduceScatter);
TESTS_OF_REAL_JOBS("", Collective::reduce_scatter);

DTEST_SWEEP("uneven",
            extensions::matrix(scope, Extension::uneven_reduce_scatter, dtypes(scope.dtypes) * all_ops,
                               extensions::float_sum()),
            only_calls{Collective::reduce_scatter_v}) {
  const auto [dtype, op, count, ranks, layout, mode] = point;
  extensions::check(world, ReduceScatterV{dtype, op, count}, layout);
}
