// The sweep for the collectives and forms that only some libraries have.
#pragma once

#include <algorithm>

#include <dtest/dtest.hpp>

namespace extensions {

using namespace dtest;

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
  const auto standard = smoke + usual * edge_counts * edge_group_sizes * layouts(places) * all_modes +
                        usual * large * group_sizes(scope.ranks) * layouts(places) * all_modes;
  return scope.level == Level::standard ? standard
                                        : standard + kinds * edge_counts * rest + kinds * large * rest;
}

inline void check(World& world, const Call& call, Layout layout) {
  Trial trial{world, call, Pattern::exact, layout};
  trial.run();
  trial.verify();
}

inline Sweep<Dtype, Op> float_sum() { return dtypes(Dtype::float32) * ops(Op::sum); }

}  // namespace extensions
