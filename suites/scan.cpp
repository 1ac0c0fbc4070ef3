#include "extensions.hpp"

using namespace dtest;

namespace {

auto scans(const Scope& scope) {
  return extensions::matrix(scope, Extension::scans,
                            dtypes(scope.dtypes) * ops(Op::sum, Op::prod, Op::min, Op::max),
                            extensions::float_sum());
}

}  // namespace

DTEST_CASE("sums the values up to each rank", no_blame{}, only_calls{Collective::scan}) {
  auto data = world.upload(std::vector{world.rank() + 1L});
  world.scan(data, data, Op::sum);
  CHECK(world.download(data).front() == (world.rank() + 1L) * (world.rank() + 2) / 2);
}

DTEST_SWEEP("inclusive", scans(scope), only_calls{Collective::scan}) {
  const auto [dtype, op, count, ranks, layout, mode] = point;
  extensions::check(world, Scan{dtype, op, count}, layout);
}

DTEST_SWEEP("exclusive", scans(scope), only_calls{Collective::exscan}) {
  const auto [dtype, op, count, ranks, layout, mode] = point;
  extensions::check(world, Exscan{dtype, op, count}, layout);
}
