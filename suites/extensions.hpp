// The sweep for the collectives and forms that only some libraries have.
#pragma once

#include <algorithm>

#include <dtest/dtest.hpp>

namespace extensions {

using namespace dtest;

/// Counts that double until the larger buffer of float32 has 64 MiB. Scans stop sooner, as the oracle checks
/// them element by element.
inline Sweep<std::size_t> ladder(const Scope& scope, Extension extension) {
  const bool scans = extension == Extension::scans;
  const std::size_t most = std::size_t{1} << (!scans ? 24 : scope.level == Level::full ? 22 : 20);
  std::vector<std::size_t> rungs;
  for (std::size_t elements = 1U << 19; elements <= most; elements *= 2)
    rungs.push_back(elements / static_cast<std::size_t>(scans ? 1 : scope.ranks) | 1);
  return axis("count", rungs);
}

/// `kinds` is the types, with the ops of a reduction, and `usual` the one that gets every shape. A backend
/// without the extension gets one case, which says so.
template <class... Kind>
Sweep<Kind..., std::size_t, int, Layout, Mode> matrix(
    const Scope& scope, Extension extension, const Sweep<Kind...>& kinds, const Sweep<Kind...>& usual,
    const std::vector<Layout>& places = {{}, {true}, {false, 1, 3}}) {
  if (std::ranges::count(scope.extensions, extension) == 0)
    return usual * counts(1) * group_sizes(scope.ranks) * layouts(places.front()) * modes({Mode{0}});
  const auto rest = spread(edge_group_sizes * layouts(places) * all_modes);
  auto smoke = kinds * spread(counts(0, 1, 13, 1021, 4097)) * rest;
  if (scope.level == Level::smoke) return smoke;
  const auto large = counts(16'385, 65'536, 262'147);
  const auto any_form = spread(layouts(places) * all_modes);
  const auto rungs = usual * ladder(scope, extension) * group_sizes(scope.ranks);
  auto standard = smoke + usual * edge_counts * edge_group_sizes * layouts(places) * all_modes +
                  usual * large * group_sizes(scope.ranks) * any_form +
                  rungs * layouts(places.front()) * modes({Mode{0}});
  if (scope.level == Level::standard) return standard;
  return standard + kinds * edge_counts * rest + kinds * large * rest + rungs * any_form;
}

inline void check(World& world, const Call& call, Layout layout) {
  const std::size_t bytes =
      call.count * size_of(call.dtype) *
      static_cast<std::size_t>(traits_of(call.collective).has_blocks() ? world.size() : 1);
  if (bytes > 8U << 20) world.require_memory(3 * bytes);
  Trial trial{world, call, Pattern::exact, layout};
  trial.run();
  trial.verify();
}

inline Sweep<Dtype, Op> float_sum() { return dtypes(Dtype::float32) * ops(Op::sum); }

}  // namespace extensions
